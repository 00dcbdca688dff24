// The methods of twite.Native. The Java side has checked each handle, and each buffer's bounds.
#include <jni.h>
#include <stdlib.h>
#include <string.h>

#include "../../../../../libs/common/failure.h"

#pragma GCC diagnostic ignored "-Wunused-parameter" // JNI gives every method the first two.
#define METHOD(result, name, ...) static result JNICALL name(JNIEnv *env, jclass self, __VA_ARGS__)

enum { SIGNATURE, INPUT, OUTPUT };
enum { RANK, BYTES, SCALE_COUNT };

static void *at(jlong handle) {
  return (void *)(uintptr_t)handle; // NOLINT(performance-no-int-to-ptr)
}
static jlong handle_of(const void *object) { return (jlong)(uintptr_t)object; }
// On a 32-bit CPU, a size that does not fit must not pass for a small one.
static size_t size_of(jlong size) { return (uint64_t)size < SIZE_MAX ? (size_t)size : SIZE_MAX; }

// Null if the JVM has thrown.
static jbyteArray to_java(JNIEnv *env, const char *bytes, size_t size) {
  const jsize length = size < INT32_MAX ? (jsize)size : INT32_MAX;
  jbyteArray array = (*env)->NewByteArray(env, length);
  if (array) (*env)->SetByteArrayRegion(env, array, 0, length, (const jbyte *)bytes);
  return array;
}

// Throws if the status is a failure. Nothing more may then be asked of the JVM.
static bool failed(JNIEnv *env, jclass self, twite_status status, const twite_error *error) {
  if (!status) return false;
  if ((*env)->ExceptionCheck(env)) return true;
  jmethodID fail = (*env)->GetStaticMethodID(env, self, "fail", "(I[B)V");
  jbyteArray message = fail ? to_java(env, error->message, strlen(error->message)) : NULL;
  if (message) (*env)->CallStaticVoidMethod(env, self, fail, (jint)status, message);
  return true;
}

// These use the variables `env`, `self` and `error` of the method that they are in.
#define WITH_ERROR twite_error cause, *const error = &cause
#define FAILED(status) failed(env, self, status, error)

// ---- Models

static twite_model_options options_of(jlong memory_limit, jboolean resizable) {
  return (twite_model_options){sizeof(twite_model_options), .memory_limit = size_of(memory_limit),
                               .resizable = resizable};
}

METHOD(jlong, openPath, jbyteArray path, jlong memory_limit, jboolean resizable) {
  WITH_ERROR;
  const twite_model_options options = options_of(memory_limit, resizable);
  twite_model *model = NULL;
  jbyte *text = (*env)->GetByteArrayElements(env, path, NULL);
  const twite_status status =
      text
          ? blame_file((char *)text, twite_model_open((char *)text, &options, &model, error), error)
          : NO_MEMORY();
  if (text) (*env)->ReleaseByteArrayElements(env, path, text, JNI_ABORT);
  return FAILED(status) ? 0 : handle_of(model);
}

METHOD(jlong, openDescriptor, jint descriptor, jlong offset, jlong length, jlong memory_limit,
       jboolean resizable) {
  WITH_ERROR;
  const twite_model_options options = options_of(memory_limit, resizable);
  twite_model *model;
  const twite_status status = twite_model_open_descriptor(
      descriptor, (uint64_t)offset, (uint64_t)length, &options, &model, error);
  return FAILED(status) ? 0 : handle_of(model);
}

METHOD(jlong, openMemory, jobject buffer, jint size, jlong memory_limit, jboolean resizable) {
  WITH_ERROR;
  const twite_model_options options = options_of(memory_limit, resizable);
  twite_model *model;
  const void *bytes = (*env)->GetDirectBufferAddress(env, buffer);
  const twite_status status = twite_model_open_memory(bytes ? bytes : "", bytes ? (size_t)size : 0,
                                                      &options, &model, error);
  return FAILED(status) ? 0 : handle_of(model);
}

// The field has one name in OpenJDK and another in Android.
METHOD(jint, numberOf, jobject descriptor) {
  jclass type = (*env)->GetObjectClass(env, descriptor);
  jfieldID field = (*env)->GetFieldID(env, type, "fd", "I");
  if (!field) {
    (*env)->ExceptionClear(env);
    field = (*env)->GetFieldID(env, type, "descriptor", "I");
  }
  return field ? (*env)->GetIntField(env, descriptor, field) : -1;
}

METHOD(void, freeModel, jlong model) { twite_model_free(at(model)); }
METHOD(jstring, format, jlong model) {
  return (*env)->NewStringUTF(env, twite_model_format(at(model)));
}

METHOD(jint, count, jlong model, jint kind, jint signature) {
  return (jint)(kind == SIGNATURE ? twite_model_signature_count(at(model))
                : kind == INPUT   ? twite_model_input_count(at(model), (size_t)signature)
                                  : twite_model_output_count(at(model), (size_t)signature));
}

METHOD(jint, find, jlong model, jint kind, jint signature, jbyteArray name) {
  WITH_ERROR;
  size_t index = 0;
  char *text = (char *)(*env)->GetByteArrayElements(env, name, NULL);
  const twite_status status =
      !text               ? NO_MEMORY()
      : kind == SIGNATURE ? twite_model_find_signature(at(model), text, &index, error)
      : kind == INPUT ? twite_model_find_input(at(model), (size_t)signature, text, &index, error)
                      : twite_model_find_output(at(model), (size_t)signature, text, &index, error);
  if (text) (*env)->ReleaseByteArrayElements(env, name, (jbyte *)text, JNI_ABORT);
  return FAILED(status) ? 0 : (jint)index;
}

METHOD(jbyteArray, signatureName, jlong model, jint signature) {
  const char *name = twite_model_signature_name(at(model), (size_t)signature);
  return to_java(env, name, strlen(name));
}

METHOD(jlong, modelTensor, jlong model, jint kind, jint signature, jint index) {
  return handle_of((kind == INPUT ? twite_model_input : twite_model_output)(
      at(model), (size_t)signature, (size_t)index));
}

// ---- Tensors

METHOD(jbyteArray, tensorName, jlong tensor) {
  const char *name = twite_tensor_name(at(tensor));
  return to_java(env, name, strlen(name));
}

METHOD(jstring, typeName, jlong tensor) {
  return (*env)->NewStringUTF(env, twite_type_name(twite_tensor_type(at(tensor))));
}

METHOD(jlong, tensorFact, jlong tensor, jint which) {
  return (jlong)(which == RANK    ? twite_tensor_rank(at(tensor))
                 : which == BYTES ? twite_tensor_bytes(at(tensor))
                                  : twite_tensor_quantization(at(tensor), NULL, NULL, NULL));
}

METHOD(jint, describe, jlong tensor, jlongArray shape, jbooleanArray is_free, jfloatArray scales,
       jintArray zero_points) {
  const jsize rank = (jsize)twite_tensor_rank(at(tensor));
  jboolean flags[TWITE_MAX_RANK];
  for (jsize axis = 0; axis < rank; axis++)
    flags[axis] = twite_tensor_dim_is_free(at(tensor), (size_t)axis);
  (*env)->SetLongArrayRegion(env, shape, 0, rank, (const jlong *)twite_tensor_dims(at(tensor)));
  (*env)->SetBooleanArrayRegion(env, is_free, 0, rank, flags);
  const float *own_scales;
  const int32_t *own_zero_points;
  size_t axis = 0;
  const jsize length =
      (jsize)twite_tensor_quantization(at(tensor), &own_scales, &own_zero_points, &axis);
  if (!length) return 0;
  (*env)->SetFloatArrayRegion(env, scales, 0, length, own_scales);
  (*env)->SetIntArrayRegion(env, zero_points, 0, length, (const jint *)own_zero_points);
  return (jint)axis;
}

// The memory of an array or a direct buffer. While an array's is held, the JVM must not be called.
static char *hold(JNIEnv *env, jobject direct, jarray array) {
  static max_align_t nothing; // An empty buffer may have no address.
  if (array) return (*env)->GetPrimitiveArrayCritical(env, array, NULL);
  char *memory = (*env)->GetDirectBufferAddress(env, direct);
  return memory || (*env)->GetDirectBufferCapacity(env, direct) != 0 ? memory : (char *)&nothing;
}

static void let_go(JNIEnv *env, jarray array, void *memory, bool was_written) {
  if (array && memory)
    (*env)->ReleasePrimitiveArrayCritical(env, array, memory, was_written ? 0 : JNI_ABORT);
}

static twite_status need_data(const twite_tensor *output, twite_error *error) {
  if (twite_tensor_data(output) || !twite_tensor_bytes(output)) return TWITE_OK;
  return FAIL(TWITE_INVALID, "output \"%.200s\" has no data: run the session first",
              twite_tensor_name(output));
}

METHOD(void, getOutput, jlong tensor, jobject direct, jarray array, jlong offset) {
  WITH_ERROR;
  const size_t bytes = twite_tensor_bytes(at(tensor));
  if (FAILED(need_data(at(tensor), error)) || !bytes) return;
  char *memory = hold(env, direct, array);
  if (memory)
    memmove(memory + offset, twite_tensor_data(at(tensor)), bytes); // It may be bound there.
  let_go(env, array, memory, true);
  FAILED(memory ? TWITE_OK : NO_MEMORY());
}

METHOD(jfloatArray, getFloats, jlong tensor, jlong length) {
  WITH_ERROR;
  if (FAILED(length > INT32_MAX ? FAIL(TWITE_LIMIT, "the output is too large for an array")
                                : need_data(at(tensor), error)))
    return NULL;
  jfloatArray array = (*env)->NewFloatArray(env, (jsize)length);
  float *values = array ? (float *)hold(env, NULL, array) : NULL;
  const twite_status status =
      values ? twite_tensor_get_floats(at(tensor), values, (size_t)length, error) : NO_MEMORY();
  let_go(env, array, values, true);
  return FAILED(status) ? NULL : array;
}

METHOD(jbyteArray, getString, jlong tensor, jint index) {
  WITH_ERROR;
  size_t size = 0;
  if (FAILED(need_data(at(tensor), error))) return NULL;
  const char *text = twite_tensor_string(at(tensor), (size_t)index, &size);
  return to_java(env, text ? text : "", size);
}

// ---- Sessions

METHOD(jlong, createSession, jlong model, jint signature, jint threads) {
  WITH_ERROR;
  const twite_session_options options = {sizeof options, .threads = (size_t)threads};
  twite_session *session;
  if (FAILED(twite_session_create(at(model), &options, &session, error))) return 0;
  if (!FAILED(twite_session_select(session, (size_t)signature, error))) return handle_of(session);
  twite_session_free(session);
  return 0;
}

METHOD(void, freeSession, jlong session) { twite_session_free(at(session)); }

METHOD(jlong, sessionTensor, jlong session, jint kind, jint index) {
  WITH_ERROR;
  const twite_tensor *tensor =
      (kind == INPUT ? twite_session_input : twite_session_output)(at(session), (size_t)index);
  if (!tensor)
    FAILED(
        FAIL(TWITE_INVALID, "there is no %s %d", kind == INPUT ? "input" : "output", (int)index));
  return handle_of(tensor);
}

// Returns the rank. The core refuses one that is too high before it reads any dimension.
static size_t read_shape(JNIEnv *env, jlongArray shape, int64_t dims[TWITE_MAX_RANK]) {
  const jsize rank = (*env)->GetArrayLength(env, shape);
  if (rank <= TWITE_MAX_RANK) (*env)->GetLongArrayRegion(env, shape, 0, rank, (jlong *)dims);
  return (size_t)rank;
}

METHOD(void, resize, jlong session, jint index, jlongArray shape) {
  WITH_ERROR;
  int64_t dims[TWITE_MAX_RANK] = {0};
  const size_t rank = read_shape(env, shape, dims);
  FAILED(twite_session_resize_input(at(session), (size_t)index, dims, rank, error));
}

METHOD(void, setInput, jlong session, jint index, jobject direct, jarray array, jlong offset,
       jlong bytes) {
  WITH_ERROR;
  char *memory = hold(env, direct, array);
  const twite_status status = memory
                                  ? twite_session_set_input(at(session), (size_t)index,
                                                            memory + offset, size_of(bytes), error)
                                  : NO_MEMORY();
  let_go(env, array, memory, false);
  FAILED(status);
}

METHOD(void, setFloats, jlong session, jint index, jfloatArray array) {
  WITH_ERROR;
  const size_t length = (size_t)(*env)->GetArrayLength(env, array);
  float *values = (float *)hold(env, NULL, array);
  const twite_status status =
      values ? twite_session_set_input_floats(at(session), (size_t)index, values, length, error)
             : NO_MEMORY();
  let_go(env, array, values, false);
  FAILED(status);
}

METHOD(void, setStrings, jlong session, jint index, jbyteArray joined, jintArray given_sizes) {
  WITH_ERROR;
  const jsize length = (*env)->GetArrayLength(env, given_sizes);
  const char **strings = calloc((size_t)length + 1, sizeof *strings);
  size_t *sizes = calloc((size_t)length + 1, sizeof *sizes);
  for (jsize i = 0; sizes && i < length; i++) {
    jint size;
    (*env)->GetIntArrayRegion(env, given_sizes, i, 1, &size);
    sizes[i] = (size_t)size;
  }
  char *bytes = strings && sizes ? hold(env, NULL, joined) : NULL;
  for (jsize i = 0; bytes && i < length; i++)
    strings[i] = i ? strings[i - 1] + sizes[i - 1] : bytes;
  const twite_status status =
      bytes ? twite_session_set_input_strings(at(session), (size_t)index, strings, sizes,
                                              (size_t)length, error)
            : NO_MEMORY();
  let_go(env, joined, bytes, false);
  free((void *)strings);
  free(sizes);
  FAILED(status);
}

METHOD(void, bindInput, jlong session, jint index, jlongArray shape, jobject direct, jlong offset,
       jlong bytes) {
  WITH_ERROR;
  int64_t dims[TWITE_MAX_RANK] = {0};
  const size_t rank = read_shape(env, shape, dims);
  const char *memory = hold(env, direct, NULL);
  FAILED(memory ? twite_session_bind_input(at(session), (size_t)index, dims, rank, memory + offset,
                                           size_of(bytes), error)
                : NO_MEMORY());
}

METHOD(void, bindOutput, jlong session, jint index, jobject direct, jlong offset, jlong bytes) {
  WITH_ERROR;
  char *memory = direct ? hold(env, direct, NULL) : NULL;
  FAILED(twite_session_bind_output(at(session), (size_t)index, memory ? memory + offset : NULL,
                                   size_of(bytes), error));
}

METHOD(void, run, jlong session) {
  WITH_ERROR;
  FAILED(twite_session_run(at(session), error));
}

METHOD(void, cancel, jlong session) { twite_session_cancel(at(session)); }

METHOD(void, reset, jlong session) {
  WITH_ERROR;
  FAILED(twite_session_reset(at(session), error));
}

JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM *machine, void *reserved) {
#define ROW(name, signature)                                                                       \
  { #name, signature, (void *)(name) }
#define BUFFER "Ljava/nio/Buffer;"
#define OBJECT "Ljava/lang/Object;"
#define STRING "Ljava/lang/String;"
  static const JNINativeMethod methods[] = {
      ROW(openPath, "([BJZ)J"),
      ROW(openDescriptor, "(IJJJZ)J"),
      ROW(openMemory, "(Ljava/nio/ByteBuffer;IJZ)J"),
      ROW(numberOf, "(Ljava/io/FileDescriptor;)I"),
      ROW(freeModel, "(J)V"),
      ROW(format, "(J)" STRING),
      ROW(count, "(JII)I"),
      ROW(find, "(JII[B)I"),
      ROW(signatureName, "(JI)[B"),
      ROW(modelTensor, "(JIII)J"),
      ROW(tensorName, "(J)[B"),
      ROW(typeName, "(J)" STRING),
      ROW(tensorFact, "(JI)J"),
      ROW(describe, "(J[J[Z[F[I)I"),
      ROW(getOutput, "(J" BUFFER OBJECT "J)V"),
      ROW(getFloats, "(JJ)[F"),
      ROW(getString, "(JI)[B"),
      ROW(createSession, "(JII)J"),
      ROW(freeSession, "(J)V"),
      ROW(sessionTensor, "(JII)J"),
      ROW(resize, "(JI[J)V"),
      ROW(setInput, "(JI" BUFFER OBJECT "JJ)V"),
      ROW(setFloats, "(JI[F)V"),
      ROW(setStrings, "(JI[B[I)V"),
      ROW(bindInput, "(JI[J" BUFFER "JJ)V"),
      ROW(bindOutput, "(JI" BUFFER "JJ)V"),
      ROW(run, "(J)V"),
      ROW(cancel, "(J)V"),
      ROW(reset, "(J)V"),
  };
  JNIEnv *env;
  if ((*machine)->GetEnv(machine, (void **)&env, JNI_VERSION_1_6) != JNI_OK) return JNI_ERR;
  jclass native = (*env)->FindClass(env, "twite/Native");
  if (!native || (*env)->RegisterNatives(env, native, methods, sizeof methods / sizeof *methods))
    return JNI_ERR;
  return JNI_VERSION_1_6;
}
