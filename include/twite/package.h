// nnpackage: a folder or zip with a manifest and one model, or several that are connected.
// Link twite_package, cJSON and libzip. The conventions are those of twite.h.
#ifndef TWITE_PACKAGE_H
#define TWITE_PACKAGE_H

#include <twite/twite.h>

#ifdef __cplusplus
extern "C" {
#endif

// Immutable once open, so threads may share it. It must outlive its pipelines.
typedef struct twite_package twite_package;
// A session for each of a package's models.
typedef struct twite_pipeline twite_pipeline;

// An input or output of one of the models, in its signature 0.
typedef struct twite_port {
  size_t model, index;
} twite_port;

// Whether the path is a folder or a zip, and so not a plain model.
TWITE_API bool twite_is_package(const char *path);
// The options apply to each model, but `memory_limit` is for them all together, with their sessions
// and what is unpacked from a zip. A package that connects nothing has only its first model.
TWITE_API twite_status twite_package_open(const char *path, const twite_model_options *options,
                                          twite_package **package, twite_error *error);
TWITE_API void twite_package_free(twite_package *package);

// These give null past the last.
TWITE_API const twite_model *twite_package_model(const twite_package *package, size_t index);
TWITE_API const twite_port *twite_package_input(const twite_package *package, size_t index);
TWITE_API const twite_port *twite_package_output(const twite_package *package, size_t index);
// A folder's files, by their paths from it: the manifest, then each model that it lists, whether it
// was opened or not. Null past the last, and for a zip.
TWITE_API const char *twite_package_file(const twite_package *package, size_t index);
// Whether the manifest lists the inputs and outputs. If not, they are the one model's.
TWITE_API bool twite_package_has_ports(const twite_package *package);

TWITE_API twite_status twite_pipeline_create(const twite_package *package,
                                             const twite_session_options *options,
                                             twite_pipeline **pipeline, twite_error *error);
TWITE_API void twite_pipeline_free(twite_pipeline *pipeline);
// Set the package's inputs and read its outputs through their models' sessions.
TWITE_API twite_session *twite_pipeline_session(const twite_pipeline *pipeline, size_t model);
// As twite_session_set_seed. Here and in the options, each model gets a stream of its own.
TWITE_API void twite_pipeline_set_seed(twite_pipeline *pipeline, const uint64_t *seed);
// Runs each model after those that feed it, resizing its inputs to what they give, and
// requantising where the two have different scales.
TWITE_API twite_status twite_pipeline_run(twite_pipeline *pipeline, twite_error *error);

#ifdef __cplusplus
}
#endif
#endif
