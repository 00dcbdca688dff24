// Opens a model by its path, or failing that from memory, and runs it with four threads.
#include <stdio.h>
#include <twite/twite.h>

int main(int count, char **arguments) {
  static char bytes[1 << 20];
  FILE *file = count == 2 ? fopen(arguments[1], "rb") : NULL;
  if (!file) return 2;
  const size_t size = fread(bytes, 1, sizeof bytes, file);
  (void)fclose(file);

  twite_error error;
  twite_model *model = NULL;
  twite_session *session = NULL;
  if (twite_model_open(arguments[1], NULL, &model, &error)) puts(error.message);
  const twite_session_options options = {.size = sizeof options, .threads = 4};
  const bool failed = (!model && twite_model_open_memory(bytes, size, NULL, &model, &error)) ||
                      twite_session_create(model, &options, &session, &error) ||
                      twite_session_run(session, &error);
  if (failed)
    puts(error.message);
  else
    printf("ran on %zu thread(s)\n", twite_session_threads(session));
  twite_session_free(session);
  twite_model_free(model);
  return failed;
}
