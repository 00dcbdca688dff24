// Calls a function of each library, and lists the plug-ins.
#include <cstdio>
#include <twite/generate.h>
#include <twite/media.h>
#include <twite/package.h>
#include <twite/plugin.h>

extern "C" const char *TfLiteVersion();

int main(int, char **arguments) {
  const unsigned char grey = 128;
  twite_picture picture = {};
  picture.size = sizeof picture;
  picture.pixels = &grey;
  picture.format = TWITE_GREY;
  picture.width = picture.height = 1;

  twite_error error;
  twite_model *model = nullptr;
  twite_session *session = nullptr;
  const bool failed = twite_model_open(arguments[1], nullptr, &model, &error) ||
                      twite_session_create(model, nullptr, &session, &error) ||
                      twite_session_set_picture(session, 0, &picture, &error) ||
                      twite_session_run(session, &error);
  std::puts(failed ? error.message : TfLiteVersion());
  twite_list_delegates([](void *, const char *name) { std::puts(name); }, nullptr);
  twite_generator_free(nullptr);
  twite_package_free(nullptr);
  twite_session_free(session);
  twite_model_free(model);
  return failed;
}
