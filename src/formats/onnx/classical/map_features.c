// What comes before and after a classical model: scaling, filling in, encoding, and maps.
#include "formats/onnx/classical/classical.h"
#include "formats/onnx/scope.h"

#include "ops/check.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/compare.h"
#include "ops/elementwise/unary.h"
#include "ops/move/dictionary.h"
#include "ops/move/gather.h"
#include "ops/move/generate.h"
#include "ops/move/pad.h"
#include "ops/reduce/reduce.h"

#include <stdio.h>

// Null if it is absent or empty.
static tw_tensor *list_or_null(tw_builder *op, const char *name, tw_onnx_kind kind) {
  tw_tensor *list = tw_onnx_attribute(op, name, kind);
  return list && tw_elements(list) ? list : NULL;
}

static tw_tensor *scaler(tw_builder *op) {
  const twite_type type = op->in[0]->type == TWITE_F64 ? TWITE_F64 : TWITE_F32;
  tw_tensor *x = tw_build_cast(op, op->in[0], type);
  tw_tensor *offset = list_or_null(op, "offset", TW_ONNX_FLOATS),
            *scale = list_or_null(op, "scale", TW_ONNX_FLOATS);
  if (offset) x = TW_DO(op, sub, x, tw_build_cast(op, offset, type));
  if (scale) x = TW_DO(op, mul, x, tw_build_cast(op, scale, type));
  return tw_build_cast(op, x, TWITE_F32);
}

// A row whose norm is 0 stays as it is. The maximum is of the values, and not of their sizes.
static tw_tensor *normalizer(tw_builder *op) {
  enum { MAX, L1, L2 };
  const int norm = tw_onnx_choice(op, "norm", "MAX L1 L2");
  tw_tensor *x = tw_build_cast(op, op->in[0], TWITE_F32);
  tw_tensor *terms = norm == L1 ? TW_DO(op, abs, x) : norm == L2 ? TW_DO(op, square, x) : x;
  tw_tensor *size = tw_build_reduce(op, norm == MAX ? &tw_op_reduce_max : &tw_op_reduce_sum, terms,
                                    TW_INTS(op, -1), true);
  if (norm == L2) size = TW_DO(op, sqrt, size);
  tw_tensor *is_zero = tw_build_by(op, &tw_op_equal, size, 0);
  return TW_DO(op, div, x, TW_DO(op, select, is_zero, tw_build_scalar(op, TWITE_F32, 1), size));
}

static tw_tensor *binarizer(tw_builder *op) {
  tw_tensor *x = op->in[0],
            *real = tw_type_in(x->type, TW_FLOATS) ? x : tw_build_cast(op, x, TWITE_F64);
  return tw_build_cast(op, tw_build_by(op, &tw_op_greater, real, tw_onnx_float(op, "threshold", 0)),
                       x->type);
}

static tw_tensor *imputer(tw_builder *op) {
  tw_tensor *x = op->in[0], *floats = list_or_null(op, "imputed_value_floats", TW_ONNX_FLOATS);
  tw_tensor *ints = list_or_null(op, "imputed_value_int64s", TW_ONNX_INTS);
  const float missing_float = tw_onnx_float(op, "replaced_value_float", 0);
  tw_tensor *missing_int = TW_INTS(op, tw_onnx_int(op, "replaced_value_int64", 0));
  const bool is_real = tw_type_in(x->type, TW_FLOATS);
  if (!(is_real ? floats : ints))
    return tw_build_fail(op, TWITE_INVALID, "it has no values to impute to %s",
                         twite_type_name(x->type));
  tw_tensor *is_missing = !is_real ? TW_DO(op, equal, tw_build_cast(op, x, TWITE_I64), missing_int)
                          : isnan(missing_float) ? TW_DO(op, not_equal, x, x)
                                                 : tw_build_by(op, &tw_op_equal, x, missing_float);
  return TW_DO(op, select, is_missing, tw_build_cast(op, is_real ? floats : ints, x->type), x);
}

static tw_tensor *feature_extractor(tw_builder *op) {
  tw_tensor *x =
      tw_build_rank(op, op->in[0]) == 1 ? tw_build_unsqueeze(op, op->in[0], 0) : op->in[0];
  return TW_DO_WITH(op, gather, &(tw_gather_attrs){.axis = -1}, x,
                    tw_build_reshape(op, op->in[1], TW_INTS(op, -1)));
}

// Each input is cut, or padded with zeros, to its stated width.
static tw_tensor *feature_vectorizer(tw_builder *op) {
  const tw_onnx_list widths = tw_onnx_ints(op, "inputdimensions");
  if (widths.count != op->in_count)
    return tw_build_fail(op, TWITE_INVALID, "it has %zu inputs and %zu inputdimensions",
                         op->in_count, widths.count);
  for (size_t i = 0; i < op->in_count; i++) {
    if (!op->in[i] || widths.ints[i] < 0)
      return tw_build_fail(op, TWITE_INVALID, "input %zu is missing, or has no width", i);
    tw_tensor *x = tw_ml_matrix(op, op->in[i], TWITE_F32);
    tw_tensor *more = TW_DO(op, sub, TW_INTS(op, widths.ints[i]), tw_build_extent(op, x, 1));
    tw_tensor *amounts =
        tw_build_reshape(op, TW_JOIN(op, 0, TW_INTS(op, 0, 0, 0), more), TW_INTS(op, 2, 2));
    op->in[i] = tw_known_extent(x, 1) == widths.ints[i] ? x : TW_DO(op, pad, x, amounts);
  }
  return tw_build_concat(op, 1, op->in, op->in_count);
}

// ---- Encoders

static tw_tensor *places_in(tw_builder *op, const tw_tensor *list) {
  tw_tensor *places = tw_build_constant(op, TWITE_I64, &list->shape, NULL);
  for (size_t i = 0, count = tw_elements(places); i < count; i++) tw_set_int(places, i, (int64_t)i);
  return places;
}

static tw_tensor *one_hot_encoder(tw_builder *op) {
  tw_tensor *known = tw_ml_either(op, "cats_int64s", "cats_strings");
  tw_tensor *x = tw_build_cast(op, op->in[0], known->type);
  tw_tensor *places = tw_build_look_up(op, x, known, places_in(op, known), TW_INTS(op, -1), true);
  if (!tw_onnx_flag(op, "zeros", true))
    places = tw_build_require(op, places, tw_build_by(op, &tw_op_greater_equal, places, 0),
                              "every category must be known");
  return TW_DO_AS(op, TWITE_F32, one_hot, &(tw_one_hot_attrs){-1}, places,
                  tw_build_scalar(op, TWITE_I64, (double)tw_elements(known)),
                  tw_build_scalar(op, TWITE_F32, 1), tw_build_scalar(op, TWITE_F32, 0));
}

// The value for an unknown key. Each of the attributes may be there, whatever the type.
static tw_tensor *fallback_of(tw_builder *op, twite_type type) {
  tw_tensor *text = tw_onnx_attribute(op, "default_string", TW_ONNX_TEXT);
  const int64_t whole = tw_onnx_int(op, "default_int64", -1);
  const bool has_more = op->row->since >= 2;
  const float real = has_more ? tw_onnx_float(op, "default_float", -0.0F) : 0;
  tw_tensor *given = has_more ? tw_onnx_attribute(op, "default_tensor", TW_ONNX_TENSOR) : NULL;
  if (given) return given;
  if (type == TWITE_STRING) return text ? text : tw_build_string(op, "_Unused", 7);
  return tw_type_in(type, TW_FLOATS) ? tw_build_scalar(op, type, real)
                                     : tw_build_cast(op, TW_INTS(op, whole), type);
}

// From strings to numbers or back, as the input calls for.
static tw_tensor *map_either_way(tw_builder *op, tw_tensor *strings, tw_tensor *numbers) {
  if (!strings || !numbers) return tw_build_fail(op, TWITE_INVALID, "it has no categories");
  const bool from_strings = op->in[0]->type == TWITE_STRING;
  tw_tensor *values = from_strings ? numbers : strings;
  return tw_build_look_up(op, op->in[0], from_strings ? strings : numbers, values,
                          fallback_of(op, values->type), true);
}

static tw_tensor *category_mapper(tw_builder *op) {
  tw_tensor *strings = tw_onnx_attribute(op, "cats_strings", TW_ONNX_TEXTS);
  return map_either_way(op, strings, tw_onnx_attribute(op, "cats_int64s", TW_ONNX_INTS));
}

static tw_tensor *first_label_encoder(tw_builder *op) {
  tw_tensor *strings = tw_onnx_attribute(op, "classes_strings", TW_ONNX_TEXTS);
  return map_either_way(op, strings, strings ? places_in(op, strings) : NULL);
}

// The "keys" or the "values", in whichever form they are given.
static tw_tensor *encoder_list(tw_builder *op, const char *role) {
  static const struct {
    const char *ending;
    tw_onnx_kind kind;
  } forms[] = {{"strings", TW_ONNX_TEXTS},
               {"int64s", TW_ONNX_INTS},
               {"floats", TW_ONNX_FLOATS},
               {"tensor", TW_ONNX_TENSOR}};
  for (size_t i = 0; i < TW_LENGTH(forms); i++) {
    char name[24];
    (void)snprintf(name, sizeof name, "%s_%s", role, forms[i].ending);
    tw_tensor *list = tw_onnx_attribute(op, name, forms[i].kind);
    if (list) return list;
  }
  return tw_build_fail(op, TWITE_INVALID, "it has no %s", role);
}

static tw_tensor *label_encoder(tw_builder *op) {
  tw_tensor *keys = encoder_list(op, "keys"), *values = encoder_list(op, "values");
  return tw_build_look_up(op, op->in[0], keys, values, fallback_of(op, values->type), false);
}

// ---- Maps, which lie only at a model's ends. See maps.c.

static tw_tensor *zip_map(tw_builder *op) {
  tw_tensor *keys = tw_ml_either(op, "classlabels_int64s", "classlabels_strings");
  tw_tensor *rows = tw_ml_matrix(op, op->in[0], TWITE_F32);
  rows = tw_build_reshape(op, rows, TW_INTS(op, 0, (int64_t)tw_elements(keys)));
  tw_onnx_add_map(op, rows, keys);
  return rows;
}

static tw_tensor *dict_vectorizer(tw_builder *op) {
  return tw_onnx_map_values(op, op->in[0],
                            tw_ml_either(op, "int64_vocabulary", "string_vocabulary"));
}

static tw_tensor *cast_map(tw_builder *op) {
  static const twite_type types[] = {TWITE_F32, TWITE_STRING, TWITE_I64};
  const twite_type type = types[tw_onnx_choice(op, "cast_to", "TO_FLOAT TO_STRING TO_INT64")];
  const int32_t most = tw_onnx_i32(op, "max_map", 1);
  const bool is_sparse = tw_onnx_choice(op, "map_form", "DENSE SPARSE");
  if (is_sparse && most < 1) return tw_build_fail(op, TWITE_INVALID, "its max_map is not positive");
  if (is_sparse && type == TWITE_STRING)
    return tw_build_fail(op, TWITE_UNSUPPORTED, "it pads a map with strings");
  tw_tensor *keys = places_in(op, &(tw_tensor){.shape = {1, {is_sparse ? most : 0}}});
  return tw_build_cast(op, tw_onnx_map_values(op, op->in[0], keys), type);
}

const tw_onnx_row tw_onnx_features[] = {
    {TW_ML, "ArrayFeatureExtractor", 1, &tw_op_gather, feature_extractor, 2},
    {TW_ML, "Binarizer", 1, NULL, binarizer},
    {TW_ML, "CastMap", 1, NULL, cast_map},
    {TW_ML, "CategoryMapper", 1, &tw_op_dictionary, category_mapper},
    {TW_ML, "DictVectorizer", 1, NULL, dict_vectorizer},
    {TW_ML, "FeatureVectorizer", 1, NULL, feature_vectorizer, .optional = TW_ONNX_MANY},
    {TW_ML, "Imputer", 1, NULL, imputer},
    {TW_ML, "LabelEncoder", 1, &tw_op_dictionary, first_label_encoder},
    {TW_ML, "LabelEncoder", 2, &tw_op_dictionary, label_encoder},
    {TW_ML, "Normalizer", 1, NULL, normalizer},
    {TW_ML, "OneHotEncoder", 1, &tw_op_dictionary, one_hot_encoder},
    {TW_ML, "Scaler", 1, NULL, scaler},
    {TW_ML, "ZipMap", 1, NULL, zip_map},
    {0},
};
