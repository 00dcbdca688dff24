#include "folder.h"

#include "../common/failure.h"

#include <cjson/cJSON.h>
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { MOST_JSON_BYTES = 16 << 20, NAME_BYTES = 256 };

// The files of settings, in the order in which they are believed.
enum { GENAI, GENERATION, CONFIG, SETTINGS_FILES };
typedef struct settings {
  cJSON *files[SETTINGS_FILES];
} settings;

static char *joined(const char *folder, const char *name) {
  char *path;
  return asprintf(&path, "%s/%s", folder, name) < 0 ? NULL : path;
}

static bool is_file(const char *path) {
  struct stat about;
  return stat(path, &about) == 0 && S_ISREG(about.st_mode);
}

static bool starts_with(const char *text, const char *start) {
  return strncmp(text, start, strlen(start)) == 0;
}

static bool ends_with(const char *text, const char *end) {
  return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

// ---- Settings

static twite_status parse_file(const char *path, cJSON **json, twite_error *error) {
  FILE *file = fopen(path, "rbe");
  if (!file) return FAIL(TWITE_SYSTEM, "%s", strerror(errno));
  char *text = malloc(MOST_JSON_BYTES);
  const size_t size = text ? fread(text, 1, MOST_JSON_BYTES, file) : 0;
  (void)fclose(file);
  if (!text) return NO_MEMORY();
  if (size < MOST_JSON_BYTES) *json = cJSON_ParseWithLength(text, size);
  free(text);
  if (size == MOST_JSON_BYTES) return FAIL(TWITE_LIMIT, "it is over the limit, 16 MiB");
  return cJSON_IsObject(*json) ? TWITE_OK : FAIL(TWITE_INVALID, "it is not a JSON object");
}

static twite_status read_settings(const char *folder, settings *all, twite_error *error) {
  static const char *const names[] = {"genai_config.json", "generation_config.json", "config.json"};
  for (size_t i = 0; i < SETTINGS_FILES; i++) {
    char *path = joined(folder, names[i]);
    if (!path) return NO_MEMORY();
    twite_status status = TWITE_OK;
    if (is_file(path)) status = blame_file(path, parse_file(path, &all->files[i], error), error);
    free(path);
    TRY(status);
  }
  return TWITE_OK;
}

static const cJSON *member(const cJSON *object, const char *key) {
  const cJSON *item = cJSON_GetObjectItemCaseSensitive(object, key);
  return cJSON_IsNull(item) ? NULL : item;
}

static const cJSON *setting(const settings *all, const char *key) {
  const cJSON *model = member(all->files[GENAI], "model");
  const cJSON *places[] = {model, member(model, "decoder"), all->files[GENERATION],
                           all->files[CONFIG], member(all->files[CONFIG], "text_config")};
  for (size_t i = 0; i < sizeof places / sizeof(cJSON *); i++)
    if (member(places[i], key)) return member(places[i], key);
  return NULL;
}

static twite_status read_whole(const cJSON *item, const char *key, int32_t *value,
                               twite_error *error) {
  if (!cJSON_IsNumber(item) || item->valuedouble != item->valueint || item->valueint < 0)
    return FAIL(TWITE_INVALID, "the setting \"%s\" must hold whole numbers from 0 to 2^31 - 1",
                key);
  *value = item->valueint;
  return TWITE_OK;
}

// Leaves a size that another key has given.
static twite_status read_size(const settings *all, const char *key, size_t *size,
                              twite_error *error) {
  int32_t value = 0;
  if (*size || !setting(all, key)) return TWITE_OK;
  TRY(read_whole(setting(all, key), key, &value, error));
  *size = (size_t)value;
  return TWITE_OK;
}

// One token, or a list.
static twite_status read_tokens(const settings *all, const char *key, tw_tokens *tokens,
                                twite_error *error) {
  const cJSON *given = setting(all, key), *item;
  if (!given) return TWITE_OK;
  tokens->items = calloc((size_t)cJSON_GetArraySize(given) + 1, sizeof *tokens->items);
  if (!tokens->items) return NO_MEMORY();
  if (!cJSON_IsArray(given)) return read_whole(given, key, &tokens->items[tokens->count++], error);
  cJSON_ArrayForEach(item, given) {
    TRY(read_whole(item, key, &tokens->items[tokens->count++], error));
  }
  return TWITE_OK;
}

static twite_status read_facts(tw_folder *folder, const settings *all, twite_error *error) {
  static const char *const contexts[] = {"context_length", "max_target_positions",
                                         "max_position_embeddings", "n_positions", "max_seq_len"};
  for (size_t i = 0; i < sizeof contexts / sizeof *contexts; i++)
    TRY(read_size(all, contexts[i], &folder->context, error));
  TRY(read_size(all, "vocab_size", &folder->vocabulary, error));
  TRY(read_size(all, "head_size", &folder->head_size, error));
  TRY(read_size(all, "head_dim", &folder->head_size, error));
  size_t width = 0, heads = 0;
  TRY(read_size(all, "hidden_size", &width, error));
  TRY(read_size(all, "num_attention_heads", &heads, error));
  if (!folder->head_size && heads) folder->head_size = width / heads;
  const char *family =
      cJSON_GetStringValue(setting(all, all->files[GENAI] ? "type" : "model_type"));
  (void)snprintf(folder->family, sizeof folder->family, "%s", family ? family : "");
  folder->is_genai = all->files[GENAI];
  folder->shares_buffer =
      cJSON_IsTrue(member(member(all->files[GENAI], "search"), "past_present_share_buffer"));
  TRY(read_tokens(all, "eos_token_id", &folder->ends, error));
  TRY(read_tokens(all, "suppress_tokens", &folder->never, error));
  return read_tokens(all, "begin_suppress_tokens", &folder->never_first, error);
}

// ---- Models

// The file that GenAI's settings name for the "decoder" or the "encoder", if any.
static twite_status named_model(const tw_folder *folder, const settings *all, const char *part,
                                char **path, twite_error *error) {
  const char *name = cJSON_GetStringValue(member(setting(all, part), "filename"));
  if (!name || *path) return TWITE_OK;
  if (*name == '/' || strstr(name, ".."))
    return FAIL(TWITE_INVALID, "genai_config.json names \"%.200s\", outside its folder", name);
  *path = joined(folder->path, name);
  return *path ? TWITE_OK : NO_MEMORY();
}

// What decoders' names start with, the most useful first. A variant's suffix, like "_q4", may
// follow.
static const char *const STEMS[] = {"decoder_model_merged", "model", "decoder_model"};
enum { STEM_COUNT = sizeof STEMS / sizeof *STEMS, NO_MODEL = 2 * STEM_COUNT + 1 };

// Lower is better: each stem bare and then with a suffix, and last any other model.
static int rank_of(const char *name) {
  if (!ends_with(name, ".onnx") && !ends_with(name, ".tflite")) return NO_MODEL;
  if (starts_with(name, "encoder") || starts_with(name, ".")) return NO_MODEL;
  for (int i = 0; i < STEM_COUNT; i++)
    if (starts_with(name, STEMS[i])) return 2 * i + (strcmp(name + strlen(STEMS[i]), ".onnx") != 0);
  return NO_MODEL - 1;
}

// Leaves `*path` null if the folder has no model.
static twite_status find_decoder(const char *folder, char **path, twite_error *error) {
  DIR *listing = opendir(folder);
  if (!listing) return TWITE_OK;
  char best[NAME_BYTES] = "", rival[NAME_BYTES] = "";
  for (const struct dirent *entry; (entry = readdir(listing));) {
    const int rank = rank_of(entry->d_name), to_beat = rank_of(best);
    if (rank == NO_MODEL || rank > to_beat) continue;
    (void)snprintf(rival, sizeof rival, "%s", rank == to_beat ? best : "");
    (void)snprintf(best, sizeof best, "%s", entry->d_name);
  }
  (void)closedir(listing);
  if (*rival)
    return FAIL(TWITE_INVALID, "%.200s holds several models, such as %s and %s: name one's file",
                folder, best, rival);
  if (*best) *path = joined(folder, best);
  return !*best || *path ? TWITE_OK : NO_MEMORY();
}

// Beside the decoder: the encoder of the same variant, or else the plain one.
static twite_status find_encoder(tw_folder *folder, twite_error *error) {
  const char *slash = strrchr(folder->decoder, '/');
  const char *name = slash ? slash + 1 : folder->decoder;
  if (!starts_with(name, "decoder_model")) return TWITE_OK;
  const char *suffixes[] = {name + strlen(STEMS[starts_with(name, STEMS[0]) ? 0 : 2]), ".onnx"};
  for (size_t i = 0; i < 2 && !folder->encoder; i++) {
    char *path;
    if (asprintf(&path, "%.*sencoder_model%s", (int)(name - folder->decoder), folder->decoder,
                 suffixes[i]) < 0)
      return NO_MEMORY();
    if (is_file(path))
      folder->encoder = path;
    else
      free(path);
  }
  return TWITE_OK;
}

static twite_status find_models(tw_folder *folder, const settings *all, twite_error *error) {
  TRY(named_model(folder, all, "decoder", &folder->decoder, error));
  TRY(named_model(folder, all, "encoder", &folder->encoder, error));
  if (!folder->decoder) TRY(find_decoder(folder->path, &folder->decoder, error));
  if (!folder->decoder) {
    char *inner = joined(folder->path, "onnx");
    const twite_status status = inner ? find_decoder(inner, &folder->decoder, error) : NO_MEMORY();
    free(inner);
    TRY(status);
  }
  if (!folder->decoder)
    return FAIL(TWITE_INVALID, "%.200s holds no model: no decoder's .onnx or .tflite file is there",
                folder->path);
  return find_encoder(folder, error);
}

// A file's settings lie beside it, or above its folder if that is named onnx.
static twite_status locate(tw_folder *folder, const char *path, twite_error *error) {
  struct stat about;
  if (stat(path, &about)) return FAIL(TWITE_SYSTEM, "%.200s: %s", path, strerror(errno));
  if (S_ISDIR(about.st_mode)) return (folder->path = strdup(path)) ? TWITE_OK : NO_MEMORY();
  const char *slash = strrchr(path, '/');
  folder->decoder = strdup(path);
  folder->path = slash ? strndup(path, (size_t)(slash - path) + (slash == path)) : strdup(".");
  if (!folder->decoder || !folder->path) return NO_MEMORY();
  char *real = realpath(folder->path, NULL), *config = joined(folder->path, "config.json");
  if (real && config && ends_with(real, "/onnx") && !is_file(config)) {
    real[strlen(real) - strlen("onnx")] = '\0';
    free(folder->path);
    folder->path = real;
  } else {
    free(real);
  }
  free(config);
  return TWITE_OK;
}

twite_status tw_folder_read(tw_folder *folder, const char *path, twite_error *error) {
  TRY(locate(folder, path, error));
  settings all = {0};
  twite_status status = read_settings(folder->path, &all, error);
  if (!status) status = blame_file(folder->path, read_facts(folder, &all, error), error);
  if (!status) status = find_models(folder, &all, error);
  for (size_t i = 0; i < SETTINGS_FILES; i++) cJSON_Delete(all.files[i]);
  return status;
}

void tw_folder_free(tw_folder *folder) {
  free(folder->path);
  free(folder->decoder);
  free(folder->encoder);
  free(folder->ends.items);
  free(folder->never.items);
  free(folder->never_first.items);
}
