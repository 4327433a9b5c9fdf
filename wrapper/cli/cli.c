#include "wrapper/cli/cli.h"

#include "cache/util/paths.h"
#include "cache/util/version.h"
#include "wrapper/cli/archive/archive.h"
#include "wrapper/cli/bazel/init.h"
#include "wrapper/cli/doctor/doctor.h"
#include "wrapper/cli/report/report.h"
#include "wrapper/print/message.h"
#include "wrapper/remote_exec/job.h"

#include <errno.h>
#include <stdio.h>

static const struct subcommand {
    const char *name, *usage;
    const char *flags; /* Those that it takes; NULL if it checks its own arguments. */
    size_t most_operands;
    int (*run)(const struct cli *cli, struct strvec arguments);
    const char *summary;
} subcommands[] = {
    {"stats", "[--json] [--zero]", "--json --zero", 0, cli_stats,
     "Counters, size, time saved, and bypasses by reason"},
    {"why", "[FILE]", "", 1, cli_why, "Why the latest call, or the latest for FILE, missed"},
    {"explain", "[--json] COMPILER ARGS...", NULL, 0, cli_explain,
     "The rules that would fire, and the commands that would run"},
    {"suggest", "", "", 0, cli_suggest, "A rule, tried already, that mends the last failed step"},
    {"rules", "", "", 0, cli_rules, "Every rule, with its reason"},
    {"config", "", "", 0, cli_config, "Every setting, its value and where it came from"},
    {"doctor", "[COMPILER...]", "", SIZE_MAX, cli_doctor,
     "Check compilers, observer, cache, agent and remote, and say how to fix each problem"},
    {"verify", "", "", 0, cli_verify, "Check every entry, and remove damaged ones"},
    {"trim", "", "", 0, cli_trim, "Evict down to max_size, and shrink the file"},
    {"clear", "", "", 0, cli_clear, "Empty the cache"},
    {"export", EXPORT_USAGE, NULL, 0, cli_export,
     "Write the entries, or those used since TIME, to one archive; - is standard output"},
    {"import", IMPORT_USAGE, NULL, 0, cli_import,
     "Add an archive's entries to the cache; - is standard input"},
    {"seed", SEED_USAGE, NULL, 0, cli_seed,
     "Send the entries, or those used since TIME, to the remote cache"},
    {"agent", "start|stop|flush|status [--json]", "--json", 1, cli_agent,
     "Control the agent that talks to the remote; flush waits for its uploads"},
    {"bazel-init", "[--undo] [--no-check] [--wrappers] [--keep-keys] [DIR]", NULL, 0,
     cli_bazel_init, "Make a plain `bazel build` in the workspace go through ccshim"},
    {"report", "FILE.html", "", 1, cli_report, "Write a page about recent builds"},
};

static const struct subcommand *find(const char *name) {
    for (size_t i = 0; i < COUNT(subcommands); i++)
        if (!strcmp(subcommands[i].name, name))
            return &subcommands[i];
    return NULL;
}

bool cli_knows(const char *word) {
    return *word == '-' || !strcmp(word, "help") || find(word);
}

static const char *usage_of(struct arena *arena, const struct subcommand *subcommand) {
    return arena_format(arena, "ccshim %s%s%s", subcommand->name, *subcommand->usage ? " " : "",
                        subcommand->usage);
}

/* What to type instead, for an option of ccache's or a command that was given dashes. */
static const char *advice_for(struct arena *arena, const char *option) {
    static const struct {
        const char *options, *advice;
    } of_ccache[] = {
        {"-s -sv --show-stats", "try `ccshim stats`"},
        {"--print-stats", "try `ccshim stats --json`"},
        {"-z --zero-stats", "try `ccshim stats --zero`"},
        {"-p --show-config", "try `ccshim config`"},
        {"--cleanup", "try `ccshim trim`"},
        {"-C", "try `ccshim clear`"},
        {"-M --max-size*", "set max_size, in CCSHIM_MAX_SIZE or a settings file"},
    };
    for (size_t i = 0; i < COUNT(of_ccache); i++)
        if (matches_any(option, of_ccache[i].options))
            return of_ccache[i].advice;
    const struct subcommand *meant = find(option + strspn(option, "-"));
    return meant ? arena_format(arena, "try `ccshim %s`", meant->name)
                 : "the compiler comes first, see ccshim --help";
}

static void print_help(struct arena *arena, FILE *to) {
    (void)fputs(
        "ccshim: a compiler cache that watches the compiler, and so is exact.\n\n"
        "Usage:\n"
        "  ccshim COMPILER ARGS...       Compile through the cache\n"
        "  ccshim-cc ARGS...             The same with the compiler that `cc` names\n"
        "  ccshim-c++ ARGS...            The same with the compiler that `cxx` names\n"
        "  ccshim-nvcc ARGS...           nvcc's arguments, or TensorFlow's crosstool convention\n"
        "  ccshim-computecpp ARGS...     SYCL in two passes, with ComputeCpp or DPC++\n"
        "A link to ccshim named like a compiler runs the next one of that name on PATH.\n\n"
        "Commands:\n",
        to);
    for (const struct subcommand *s = subcommands; s < subcommands + COUNT(subcommands); s++)
        (void)fprintf(to, "  %s\n      %s\n", usage_of(arena, s), s->summary);
    (void)fputs("  ccshim --help, --version\n\n"
                "A setting `name` is CCSHIM_NAME in the environment, or `name = value` in\n"
                ".ccshim.conf or ~/.config/ccshim/ccshim.conf.\n",
                to);
}

static int run_subcommand(const struct cli *cli, const struct subcommand *subcommand,
                          struct strvec arguments) {
    size_t operands = 0;
    for (size_t i = 0; i < arguments.count && (subcommand->flags || !i); i++) {
        const char *word = arguments.items[i];
        if (matches_any(word, "--help -h")) {
            printf("Usage: %s\n%s\n", usage_of(cli->arena, subcommand), subcommand->summary);
            return 0;
        }
        if (subcommand->flags && (*word == '-' ? !matches_any(word, subcommand->flags)
                                               : ++operands > subcommand->most_operands)) {
            say(cli->arena, "unexpected argument %s; usage: %s", word,
                usage_of(cli->arena, subcommand));
            return 2;
        }
    }
    /* bazel-init goes by the workspace's settings, and checks those itself. */
    if (subcommand->run == cli_bazel_init)
        return cli_bazel_init(cli, arguments);
    const struct strvec *problems = &cli->settings->problems;
    for (size_t i = 0; i < problems->count && subcommand->run != cli_doctor; i++)
        say(cli->arena, "%s", problems->items[i]);
    /* With a bad setting, most commands might act on the wrong cache. */
    if (problems->count && !matches_any(subcommand->name, "config doctor"))
        return 1;
    if (!cli->store->folder.path && !matches_any(subcommand->name, "config doctor explain rules")) {
        say(cli->arena, "there is no cache folder: set CCSHIM_DIR, XDG_CACHE_HOME or HOME");
        return 1;
    }
    int code = subcommand->run(cli, arguments);
    return code ? code : problems->count > 0;
}

static int dispatch(const struct cli *cli, struct strvec words) {
    if (!words.count) {
        print_help(cli->arena, stderr);
        return 2;
    }
    const struct subcommand *subcommand = find(words.items[0]);
    if (subcommand)
        return run_subcommand(cli, subcommand, (struct strvec){words.items + 1, words.count - 1});
    if (!strcmp(words.items[0], WORKER_FLAG))
        return worker_main(cli->arena);
    if (matches_any(words.items[0], "--help -h help")) {
        print_help(cli->arena, stdout);
    } else if (matches_any(words.items[0], "--version -V")) {
        printf("ccshim " CCSHIM_VERSION "\n");
    } else {
        say(cli->arena, "unknown option %s; %s", words.items[0],
            advice_for(cli->arena, words.items[0]));
        return 2;
    }
    return 0;
}

int cli_run(const struct cli *cli, struct strvec words) {
    int code = dispatch(cli, words);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return code;
    say(cli->arena, "cannot write to standard output: %s", strerror(errno));
    return 1;
}
