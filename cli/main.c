// Parses the command line and hands over to a command.
#include <popt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "failure.h"
#include "flags.h"
#include "outputs.h"
#include "train/flags.h"

enum { EXIT_REFUSED = 1, EXIT_USAGE = 2 };
enum {
  SAW_THREADS = 1,
  SAW_SPIN,
  SAW_TOP,
  SAW_RATE,
  SAW_MEAN,
  SAW_STD,
  SAW_FIT,
  SAW_TOLERANCE,
  SAW_SEED,
  SAW_MEMORY,
  SAW_PRECISION,
  SAW_PROMPT,
  SAW_NEW,
  SAW_HELP
};
enum { RUN = 1, BENCH = 2, INSPECT = 4, COMPARE = 8, DEVICES = 16, CONVERT = 32, TRAIN = 64 };
enum { RUNS = RUN | BENCH | COMPARE, OPENS = RUNS | INSPECT, PREPARES = RUNS | TRAIN };

typedef struct command {
  const char *name, *operands, *summary, *examples;
  unsigned bit;
  bool (*perform)(const request *asked, runner *model);
} command;

static const command commands[] = {
    {"run", "MODEL", "Run a model on pictures, sounds or .npy files",
     "  twite run model.tflite -i cat.jpg --labels imagenet.txt\n"
     "  twite run model.onnx -i pixels=x.npy --keep relu1 --out-dir results\n"
     "  twite run model.tflite --each photos/ --csv > classes.csv",
     RUN, run_command},
    {"bench", "MODEL", "Time a model, whole or layer by layer",
     "  twite bench model.tflite --threads 1 --profile\n"
     "  twite bench model.onnx --report report.html --trace trace.json\n"
     "  twite bench SmolLM2/ --prompt-tokens 128 --new-tokens 64",
     BENCH, bench_command},
    {"inspect", "MODEL", "Describe a model, and list what is unsupported",
     "  twite inspect model.onnx\n"
     "  twite inspect model.tflite --delegate opencl --json",
     INSPECT, inspect_command},
    {"compare", "MODEL [ORIGINAL]",
     "Find where fast kernels, a delegate or quantisation change the answer",
     "  twite compare model.onnx -i x.npy\n"
     "  twite compare model.tflite --delegate opencl\n"
     "  twite compare int8.tflite float.tflite -i cat.jpg --top 20",
     COMPARE, compare_command},
    {"convert", "MODEL OUT", "Write a model as ONNX, or as C for a microcontroller",
     "  twite convert model.tflite model.onnx\n"
     "  twite convert model.tflite net.c",
     CONVERT, convert_command},
    {"train", "MODEL FOLDER --out TUNED",
     "Fine-tune a model on a folder with a subfolder for each class",
     "  twite train mobilenet.tflite flowers/ --out flowers.tflite\n"
     "  twite train model.onnx pets/ --out pets.onnx --layers all --epochs 30\n"
     "  twite train yamnet.tflite birds/ --out birds.tflite --resume",
     TRAIN, train_command},
    {"devices", "", "List the delegates and their devices",
     "  twite devices --delegate opencl --verbose", DEVICES, devices_command},
};
#define COUNT(array) (sizeof(array) / sizeof *(array))

static void print_usage(FILE *to) {
  fputs("Usage: twite COMMAND MODEL [OPTION...]\n\n", to);
  for (size_t i = 0; i < COUNT(commands); i++)
    fprintf(to, "  %-9s%s\n", commands[i].name, commands[i].summary);
  fputs("\nExamples:\n", to);
  for (size_t i = 0; i < COUNT(commands); i++)
    fprintf(to, "%.*s\n", (int)strcspn(commands[i].examples, "\n"), commands[i].examples);
  fputs("\n`twite help COMMAND` lists a command's options; `twite --version` gives the "
        "version.\n",
        to);
}

static bool parse_value(poptContext parser, bool (*read)(const char *, request *), request *asked) {
  char *text = must(poptGetOptArg(parser));
  const bool sound = read(text, asked);
  free(text);
  return sound;
}

// As when a list is typed with spaces, and the shell has split it.
static bool is_stray_number(const char *argument) {
  char *end;
  (void)strtod(argument, &end);
  return end > argument && !end[strspn(end, ",)]")] && access(argument, F_OK) != 0;
}

static bool check_lists(poptContext parser, const request *asked) {
  for (const char **left = poptGetArgs(parser); left && *left; left++)
    if ((asked->std[0] || asked->shapes) && is_stray_number(*left))
      return fail("unexpected \"%s\"; write a list with commas and no spaces, as in 1,2,3", *left);
  for (char **shape = asked->shapes; shape && *shape; shape++)
    if (!parse_shape(*shape, &(asked_shape){0})) return false;
  return true;
}

static bool check_output_options(const request *asked) {
  if (asked->csv && (!asked->each || asked->json)) return fail("--csv needs --each, and no --json");
  if (asked->each && (asked->out_dir || asked->png))
    return fail("--out-dir and --png are for one run, not for --each");
  return !asked->mask || asked->png || fail("--mask needs --png");
}

static bool parse(poptContext parser, const command *chosen, request *asked) {
  int seen;
  while ((seen = poptGetNextOpt(parser)) > 0) {
    if (seen == SAW_HELP) poptStuffArgs(parser, (const char *[]){"--help", NULL});
    if (seen == SAW_THREADS && asked->threads < 1)
      return fail("--threads must be at least 1, not %d", asked->threads);
    if (seen == SAW_SPIN && asked->spin < 0)
      return fail("--spin must be at least 0, not %d", asked->spin);
    if (seen == SAW_TOP && asked->top < 1) return fail("--top must be at least 1");
    if ((seen == SAW_PROMPT && asked->prompt_tokens < 1) ||
        (seen == SAW_NEW && asked->new_tokens < 1))
      return fail("--prompt-tokens and --new-tokens must be at least 1");
    if (seen == SAW_RATE && asked->sample_rate < 1) return fail("--sample-rate must be at least 1");
    if (seen == SAW_TOLERANCE && !(asked->tolerance >= 0))
      return fail("--tolerance must be at least 0");
    if (seen == SAW_SEED && !parse_value(parser, parse_seed, asked)) return false;
    if (seen == SAW_PRECISION && !parse_value(parser, parse_precision, asked)) return false;
    if (seen == SAW_MEMORY && !parse_value(parser, parse_memory_limit, asked)) return false;
    if (seen == SAW_MEAN && !parse_value(parser, parse_mean, asked)) return false;
    if (seen == SAW_STD && !parse_value(parser, parse_std, asked)) return false;
    if (seen == SAW_FIT && !parse_value(parser, parse_fit, asked)) return false;
  }
  if (seen < -1) return fail("%s: %s", poptBadOption(parser, 0), poptStrerror(seen));
  if (!check_output_options(asked) || !check_lists(parser, asked)) return false;
  scale_normalisation(asked);
  if (!asked->delegate && (asked->delegate_options || asked->fallback || asked->all_partitions))
    return fail("-D, --fallback and --all-partitions need --delegate");
  if (chosen->bit == DEVICES)
    return !poptPeekArg(parser) ||
           fail("unexpected \"%s\"; a name goes after --delegate", poptPeekArg(parser));
  asked->model = poptGetArg(parser);
  if (!asked->model) return fail("no model is named");
  if (chosen->bit == BENCH && asks_for_generation(asked) &&
      (asked->inputs || asked->shapes || asked->signature || asked->delegate || asked->report ||
       asked->trace))
    return fail(
        "generation is timed without -i, --shape, --signature, --delegate, --report and --trace");
  if (chosen->bit == CONVERT) {
    asked->target = poptGetArg(parser);
    return (asked->target && !poptPeekArg(parser)) ||
           fail("name the model, then the file to write");
  }
  if (chosen->bit == TRAIN) return training_flags_read(parser, asked);
  if (chosen->bit == COMPARE) asked->original = poptGetArg(parser);
  if (asked->each)
    asked->more_files = poptGetArgs(parser);
  else if (poptPeekArg(parser))
    return fail("unexpected \"%s\" after the model; an input goes after -i", poptPeekArg(parser));
  return true;
}

static void list_free(char **list) {
  for (char **item = list; item && *item; item++) free(*item);
  free(list);
}

static void request_free(request *asked) {
  list_free(asked->inputs);
  list_free(asked->shapes);
  list_free(asked->delegate_options);
  list_free(asked->each);
  list_free(asked->kept);
  training_flags_free(asked->training);
  free(asked->report);
  free(asked->trace);
  free(asked->labels);
  free(asked->png);
  free(asked->cache);
  free(asked->out_dir);
  free(asked->signature);
  free(asked->delegate);
}

static int perform(const command *chosen, int argc, const char **argv) {
  training_flags training;
  training_flags_init(&training);
  request asked = {.spin = -1, .tolerance = -1, .threshold = 0.5, .training = &training};
  char examples[512];
  snprintf(examples, sizeof examples, "Examples:\n%s", chosen->examples);
  struct poptOption none[] = {POPT_TABLEEND}; // popt's help prints the heading of an empty table.
  const struct {
    unsigned commands;
    struct poptOption option;
  } all[] = {
      {RUNS,
       {"input", 'i', POPT_ARG_ARGV, &asked.inputs, 0,
        "A picture, a sound, or an .npy, .npz or .raw file for the named input, or else for the "
        "next one",
        "[NAME=]FILE"}},
      {PREPARES,
       {"shape", 0, POPT_ARG_ARGV, &asked.shapes, 0,
        "The shape of the named input, or else of the next one, such as 1,3,224,224",
        "[NAME=]DIMS"}},
      {PREPARES,
       {"mean", 0, POPT_ARG_STRING, NULL, SAW_MEAN,
        "A picture's bytes become (byte - mean) / std; PyTorch's numbers, for 0 to 1, work too",
        "X[,Y,Z]"}},
      {PREPARES, {"std", 0, POPT_ARG_STRING, NULL, SAW_STD, "See --mean", "X[,Y,Z]"}},
      {PREPARES,
       {"fit", 0, POPT_ARG_STRING, NULL, SAW_FIT,
        "How a picture gets the input's proportions: stretch (default), centre-crop or letterbox",
        "HOW"}},
      {PREPARES, {"bgr", 0, POPT_ARG_NONE, &asked.bgr, 0, "The model takes blue first", NULL}},
      {PREPARES,
       {"sample-rate", 0, POPT_ARG_INT, &asked.sample_rate, SAW_RATE, "Resample a sound to this",
        "HZ"}},
      {RUN | TRAIN,
       {"labels", 0, POPT_ARG_STRING, &asked.labels, 0, "The classes' names, one on each line",
        "FILE"}},
      {RUN,
       {"top", 0, POPT_ARG_INT, &asked.top, SAW_TOP,
        "How many classes (default: 5) or detections to list", "N"}},
      {COMPARE,
       {"top", 0, POPT_ARG_INT, &asked.top, SAW_TOP,
        "How many of the worst tensors to list (default: 10)", "N"}},
      {RUN,
       {"keep", 0, POPT_ARG_ARGV, &asked.kept, 0,
        "Give an inner tensor, by its name in the file, as a further output", "NAME"}},
      {RUN,
       {"threshold", 0, POPT_ARG_DOUBLE, &asked.threshold, 0,
        "The least score of a detection (default: 0.5)", "X"}},
      {RUN,
       {"png", 0, POPT_ARG_STRING, &asked.png, 0, "Draw the detections, the mask or the image",
        "FILE"}},
      {RUN,
       {"mask", 0, POPT_ARG_NONE, &asked.mask, 0,
        "With --png: one or three channels are classes, not an image", NULL}},
      {RUN,
       {"each", 0, POPT_ARG_ARGV, &asked.each, 0,
        "Run on each of these files and folders, and print JSON Lines", "PATH..."}},
      {RUN, {"csv", 0, POPT_ARG_NONE, &asked.csv, 0, "With --each: print CSV", NULL}},
      {RUN,
       {"out-dir", 0, POPT_ARG_STRING, &asked.out_dir, 0,
        "Write out0.npy, out1.npy and so on here, instead of a summary", "DIR"}},
      {RUNS | TRAIN,
       {"threads", 0, POPT_ARG_INT, &asked.threads, SAW_THREADS,
        "Threads to run on (default: the CPUs available, up to 4)", "N"}},
      {RUNS,
       {"spin", 0, POPT_ARG_INT, &asked.spin, SAW_SPIN,
        "How long an idle thread waits awake (default: 200)", "MICROSECONDS"}},
      {RUNS,
       {"seed", 0, POPT_ARG_STRING, NULL, SAW_SEED,
        "For random operators that have no seed in the file (default: a fresh one)", "N"}},
      {TRAIN,
       {"seed", 0, POPT_ARG_STRING, NULL, SAW_SEED,
        "For the new layer, the held-out examples and the order (default: 0)", "N"}},
      {OPENS | CONVERT,
       {"memory-limit", 0, POPT_ARG_STRING, NULL, SAW_MEMORY,
        "Refuse a model that needs more, such as 500M (default: what the machine has)", "BYTES"}},
      {OPENS | CONVERT,
       {"signature", 0, POPT_ARG_STRING, &asked.signature, 0,
        "The entry point to use (default: the main graph)", "NAME"}},
      {OPENS | DEVICES,
       {"delegate", 0, POPT_ARG_STRING, &asked.delegate, 0,
        "Use an accelerator, by its plug-in's name or path", "NAME"}},
      {OPENS | DEVICES,
       {"delegate-option", 'D', POPT_ARG_ARGV, &asked.delegate_options, 0,
        "An option for the delegate", "KEY=VALUE"}},
      {OPENS,
       {"fallback", 0, POPT_ARG_NONE, &asked.fallback, 0,
        "If the delegate fails, warn and use the CPU", NULL}},
      {OPENS,
       {"cache", 0, POPT_ARG_STRING, &asked.cache, 0,
        "Keep packed weights, or the delegate's programs, here", "DIR"}},
      {OPENS,
       {"all-partitions", 0, POPT_ARG_NONE, &asked.all_partitions, 0,
        "Delegate even where the copies cost more than the work", NULL}},
      {OPENS | DEVICES,
       {"verbose", 0, POPT_ARG_NONE, &asked.verbose, 0,
        "Show the delegate's notes as well as its warnings", NULL}},
      {COMPARE,
       {"tolerance", 0, POPT_ARG_DOUBLE, &asked.tolerance, SAW_TOLERANCE,
        "The share of a tensor's largest value by which it may differ (default: 0.001, or 0.1 from "
        "an original)",
        "X"}},
      {OPENS,
       {"precision", 0, POPT_ARG_STRING, NULL, SAW_PRECISION,
        "With f16, a CPU that has float16 arithmetic uses it (default: f32)", "TYPE"}},
      {OPENS,
       {"reference", 0, POPT_ARG_NONE, &asked.reference, 0,
        "No rewrites and no fast kernels: slow, for finding faults", NULL}},
      {BENCH,
       {"prompt-tokens", 0, POPT_ARG_INT, &asked.prompt_tokens, SAW_PROMPT,
        "Time a language model's folder on a prompt of this length (default: 128)", "N"}},
      {BENCH,
       {"new-tokens", 0, POPT_ARG_INT, &asked.new_tokens, SAW_NEW,
        "And on generating so many tokens after it (default: 64)", "N"}},
      {BENCH, {"profile", 0, POPT_ARG_NONE, &asked.profile, 0, "Time each step too", NULL}},
      {BENCH,
       {"report", 0, POPT_ARG_STRING, &asked.report, 0,
        "Write a web page of the layers' times, the CPU's limits and the memory plan", "FILE"}},
      {BENCH,
       {"trace", 0, POPT_ARG_STRING, &asked.trace, 0, "Write a trace of some runs, for Perfetto",
        "FILE"}},
      {OPENS | DEVICES | TRAIN, {"json", 0, POPT_ARG_NONE, &asked.json, 0, "Print JSON", NULL}},
      {TRAIN, {NULL, 0, POPT_ARG_INCLUDE_TABLE, training.table, 0, "Training:", NULL}},
      {~0U, {NULL, 'h', POPT_ARG_NONE | POPT_ARGFLAG_DOC_HIDDEN, NULL, SAW_HELP, NULL, NULL}},
      {~0U, {NULL, 0, POPT_ARG_INCLUDE_TABLE, poptHelpOptions, 0, NULL, NULL}},
      {~0U, {NULL, 0, POPT_ARG_INCLUDE_TABLE, none, 0, examples, NULL}},
  };
  struct poptOption options[COUNT(all) + 1] = {0};
  for (size_t i = 0, count = 0; i < COUNT(all); i++)
    if (all[i].commands & chosen->bit) options[count++] = all[i].option;

  char title[32]; // popt's help starts with the first argument.
  snprintf(title, sizeof title, "twite %s", chosen->name);
  argv[0] = title;
  poptContext parser = poptGetContext("twite", argc, argv, options, 0);
  char usage[64];
  snprintf(usage, sizeof usage, "%s%s[OPTION...]", chosen->operands, *chosen->operands ? " " : "");
  poptSetOtherOptionHelp(parser, usage);
  int code = EXIT_USAGE;
  if (parse(parser, chosen, &asked)) {
    runner model = {0};
    code = check_outputs(&asked, NULL, NULL, 0) && chosen->perform(&asked, &model) ? EXIT_SUCCESS
                                                                                   : EXIT_REFUSED;
    runner_close(&model);
  } else {
    fprintf(stderr, "`%s --help` lists the options.\n", title);
  }
  poptFreeContext(parser);
  request_free(&asked);
  return code;
}

static int dispatch(int argc, const char **argv) {
  const char *word = argc > 1 ? argv[1] : "";
  const bool wants_help = twite_listed("help --help -h", word);
  if (wants_help && argc > 2) word = argv[2];
  for (size_t i = 0; i < COUNT(commands); i++)
    if (strcmp(word, commands[i].name) == 0)
      return wants_help ? perform(&commands[i], 2, (const char *[]){word, "--help", NULL})
                        : perform(&commands[i], argc - 1, argv + 1);
  if (twite_listed("version --version", word)) {
    printf("twite %s\n", twite_version());
    return EXIT_SUCCESS;
  }
  if (twite_listed("help --help -h", word)) {
    print_usage(stdout);
    return EXIT_SUCCESS;
  }
  if (argc > 1) fail("there is no command \"%s\"", word);
  print_usage(stderr);
  return EXIT_USAGE;
}

int main(int argc, const char **argv) {
  signal(SIGXFSZ, SIG_IGN); // A file that grows too large is then an error, as on a full disk.
  const int code = dispatch(argc, argv);
  if (fflush(stdout) == 0 && !ferror(stdout)) return code;
  fail("standard output could not be written");
  return EXIT_REFUSED;
}
