/* cc1 and cc1plus. They preprocess and compile in one go, so the key comes from a run of the same call with
 * -E. That run also opens the headers and writes the dependency file, as the tool would have in this cell. */
#define _GNU_SOURCE
#include <stdlib.h>

#include "head_start.h"
#include "process.h"
#include "step.h"

/* Options that generate no code, or that read or write further files. The driver has already replaced
 * -march=native by what it means on this machine. */
static const char *const UNCACHEABLE[] = {
    "-E", "-M", "-MM", "-MG", "-H", "-v", "-version", "--version", "--help*", "--target-help", "-P", "-C", "-CC",
    "-traditional*", "-aux-info*", "--output-pch*", "-d[!u]*", "-d?", "-m*=native", "-gsplit-dwarf",
    "-fsyntax-only", "-fplugin*", "-fprofile*", "-fauto-profile*", "-fbranch-probabilities", "-ftest-coverage",
    "-f*-coverage", "-fdump-*", "-fopt-info*", "-fstack-usage", "-fcallgraph-info*", "-fsave-optimization-record",
    "-f*-report*", "-fstats", "-fmodule*", "-fdeps-*", "-fcompare-debug*", "-fdiagnostics-format=*",
    "-fdiagnostics-*-output=*", "-fverbose-asm", "-frecord-gcc-switches", "-fdirectives-only", "-fdebug-cpp",
    "-fpch-*", "-frepo", "-fsanitize-*list=*", "-fvtv-*", "-fanalyzer*", NULL,
};

/* Options whose whole effect shows in the preprocessed text, or that only name files which are not written. */
static const char *const IGNORED_WITH_VALUE[] = {
    "-[IDUA]", "-isystem", "-iquote", "-idirafter", "-iprefix", "-iwithprefix", "-iwithprefixbefore", "-isysroot",
    "-imultiarch", "-imultilib", "-include", "-imacros", "-MD", "-MMD", "-M[FTQ]", "-dumpdir", "-dumpbase",
    "-dumpbase-ext", "-auxbase", "-auxbase-strip", NULL,
};
static const char *const IGNORED[] = {
    "-[IDU]*", "-isystem*", "-iquote*", "-idirafter*", "-isysroot*", "--sysroot=*", "-iplugindir=*", "-MP",
    "-M[FTQ]*", NULL,
};
static const char *const PREFIX_MAPS[] = {"-f*-prefix-map=*", NULL};
static const char USES_PCH[] = "#pragma GCC pch_preprocess";

typedef struct {
    const char *input;
    int output_index; /* of the value of -o */
    bool is_from_nvcc; /* the input is what cudafe++ wrote */
    bool is_quiet;
    bool is_preprocessed;
    bool records_macros;
    bool warns_in_system_headers;
} Call;

/* When the driver is given a response file, it passes its -I options on in another, one word to a line. */
static bool holds_only_include_directories(const char *path) {
    Buffer content = {0};
    if (!read_file(path, &content)) return false;
    for (char *word = strtok(content.data, "\n"); word; word = strtok(NULL, "\n")) {
        if (strncmp(word, "-I", 2) != 0) return false;
        if (!word[2]) word = strtok(NULL, "\n");
        if (!word || strpbrk(word, " \t")) return false;
    }
    return true;
}

static bool read_option(Step *step, Call *call, const char *option) {
    if (matches_any(option, UNCACHEABLE)) return false;
    if (matches_any(option, IGNORED)) return true;
    if (matches_any(option, PREFIX_MAPS)) {
        if (!step->exact) return true;
    } else if (strchr(option, '/') && fnmatch("-frandom-seed=*", option, 0) != 0) {
        return false; /* it may name a file */
    }
    hash_text(&step->key, option);

    bool is_lto = fnmatch("-flto*", option, 0) == 0;
    if (is_lto || option[1] == 'g') step_hash_directory_if_exact(step);
    step->has_random_id |= is_lto; /* in the names of its sections, which `ld -r` would merge */
    call->is_quiet |= strcmp(option, "-quiet") == 0;
    call->is_preprocessed |= strcmp(option, "-fpreprocessed") == 0;
    call->records_macros |= fnmatch("-g*3", option, 0) == 0;
    call->warns_in_system_headers |= strcmp(option, "-Wsystem-headers") == 0;
    return true;
}

static bool read_arguments(Step *step, Call *call) {
    for (int i = 1; step->args[i]; i++) {
        const char *arg = step->args[i];
        const char *value = step->args[i + 1];
        if (value && matches_any(arg, IGNORED_WITH_VALUE)) {
            if (arg[1] == 'M' && names_stream(value)) return false;
            i++;
        } else if (value && strcmp(arg, "--param") == 0) {
            hash_text(&step->key, step->args[++i]);
        } else if (value && strcmp(arg, "-o") == 0 && !call->output_index) {
            call->output_index = ++i;
        } else if (strcmp(arg, "-dD") == 0) {
            call->records_macros = true;
        } else if (*arg == '@') {
            if (!holds_only_include_directories(arg + 1)) return false;
        } else if (*arg == '-' && arg[1]) {
            if (!read_option(step, call, arg)) return false;
        } else {
            if (call->input || names_stream(arg)) return false;
            call->input = arg;
            call->is_from_nvcc = fnmatch("*.cudafe1.cpp", arg, 0) == 0;
        }
    }
    /* Without -quiet the tool prints how long it took. */
    return call->input && call->output_index && call->is_quiet;
}

static bool mentions_clock(const Buffer *text) {
    return buffer_contains(text, "__DATE__") || buffer_contains(text, "__TIME__") ||
           buffer_contains(text, "__TIMESTAMP__");
}

static bool preprocess(const Step *step, const Call *call, Outcome *outcome) {
    int count = 0;
    while (step->args[count]) count++;
    char *args[count + 5];
    memcpy(args, step->args, count * sizeof *args);
    args[call->output_index] = "-";
    args[count++] = "-E";
    args[count++] = "-fpch-preprocess"; /* to say so if it would use a precompiled header */
    if (call->records_macros) args[count++] = "-dD";
    /* Its macros were expanded long ago. Only following its #include lines is several times faster, and gives
     * the text as it is written. */
    if (call->is_from_nvcc) args[count++] = "-fdirectives-only";
    args[count] = NULL;
    if (!run_captured(step->tool, args, outcome) || outcome->status != 0) return false;
    if (call->is_from_nvcc && mentions_clock(&outcome->out)) return false;
    return !buffer_contains(&outcome->out, USES_PCH);
}

/* Preprocessing drops what some warnings depend on: comments (-Wimplicit-fallthrough), indentation, and
 * whether a token came from a macro. So the files in which GCC may warn count as they are written, too. */
static void hash_sources(Step *step, const Call *call) {
    for (const Source *source = step->sources; source; source = source->next) {
        bool may_warn = source->has_user_code || (source->has_system_code && call->warns_in_system_headers);
        if (!may_warn) continue;
        Buffer content = {0};
        read_file_unobserved(source->path, &content); /* a generated file's markers may name one that is not here */
        step_hash_numbered(step, &content, EVERYWHERE);
        buffer_free(&content);
    }
}

bool describe_gcc(Step *step) {
    Call call = {0};
    if (getenv("DEPENDENCIES_OUTPUT") || getenv("SUNPRO_DEPENDENCIES")) return false; /* each run appends */
    if (!read_arguments(step, &call)) return false;
    const char *output = step->args[call.output_index];
    bool is_piped = strcmp(output, "-") == 0;
    if (!is_piped && !step_add_output(step, output, NOWHERE)) return false;

    Buffer input = {0};
    if (!read_file(call.input, &input)) return false;
    Outcome preprocessed = {0};
    if (call.is_preprocessed) {
        if (buffer_contains(&input, USES_PCH)) return false;
        preprocessed.out = input;
    } else {
        buffer_free(&input);
        /* nvcc's file has a new name each time, and is quick to preprocess. */
        if (!call.is_from_nvcc) head_start_if_new(step, call.input);
        if (!preprocess(step, &call, &preprocessed)) return false;
    }

    paths_add_source(call.input);
    step_hash_argument(step, call.input);
    step->sources = read_markers(&preprocessed.out, call.input);
    step_hash_numbered(step, &preprocessed.out, call.is_from_nvcc ? IN_DIRECTIVES : EVERYWHERE);
    step_hash_numbered(step, &preprocessed.err, EVERYWHERE);
    buffer_free(&preprocessed.out);
    if (!call.is_preprocessed && !call.is_from_nvcc) hash_sources(step, &call);
    return true;
}
