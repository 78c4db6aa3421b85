#define _GNU_SOURCE
#include "reuse.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "head_start.h"
#include "ledger.h"
#include "result.h"
#include "store.h"

typedef enum { HIT, MISS, BYPASS } Verdict;

/* Raise the number whenever a key or an entry comes to mean something else. */
static const char FORMAT[] = "cudamatrix compile cache 1";

static bool describe(Step *step) {
    step->key = hash_new();
    hash_text(&step->key, FORMAT);
    hash_text(&step->key, step->exact ? "exact" : "shared");
    paths_begin(step->exact);
    bool understood;
    if (step->generator == GCC) understood = describe_gcc(step);
    else if (step->generator == ASSEMBLER) understood = describe_assembler(step);
    else understood = describe_nvcc_stage(step);
    if (!understood) return false;
    hash_field(&step->key, &step->output_count, sizeof step->output_count);
    paths_hash_names(&step->key);
    step_hash_environment(step);
    return step_hash_installed_file(step, step->tool);
}

/* A tool that cannot load its libraries in this cell must fail here, whatever it did in another. */
static bool tool_starts(const Step *step) {
    if (step->generator == GCC) return true; /* it has just preprocessed */
    const char *libraries = getenv("LD_LIBRARY_PATH");
    Hash hash = hash_new();
    hash_text(&hash, step->tool);
    hash_text(&hash, libraries ? libraries : "");
    Digest trial = hash_digest(hash);
    if (ledger_has(trial)) return true;

    Outcome outcome;
    char *args[] = {step->args[0], "--version", NULL};
    if (!run_captured(step->tool, args, &outcome) || !WIFEXITED(outcome.status)) return false;
    /* cicc has no such option and exits with 1, as the loader does when a library is too old. */
    if (WEXITSTATUS(outcome.status) > 1 || buffer_contains(&outcome.err, "(required by ")) return false;
    ledger_add(trial);
    return true;
}

/* CI may have unpacked a saved cache over this one, and the running total with it. */
static void recount_once_in_cell(void) {
    if (ledger_add(digest_of("counted", strlen("counted")))) store_trim(UINT64_MAX);
}

static Verdict finish_and_store(const Step *step, Digest key, Child tool, Outcome *outcome) {
    if (!wait_captured(tool, outcome)) return BYPASS;
    bool spoke = outcome->out.size || outcome->err.size;
    if (outcome->status != 0 || (step->must_be_silent && spoke) || step_sources_changed(step)) return MISS;
    Buffer entry = {0};
    recount_once_in_cell();
    if (result_pack(step, outcome, &entry)) store_put(key, &entry);
    buffer_free(&entry);
    return MISS;
}

static Verdict run_and_store(const Step *step, Digest key, Outcome *outcome) {
    Child tool;
    return start_captured(step->tool, step->args, &tool) ? finish_and_store(step, key, tool, outcome) : BYPASS;
}

static Verdict finish_head_start(const Step *step, Digest key, Child tool, Outcome *outcome) {
    int lock = store_try_lock(key);
    head_start_release();
    Verdict verdict = finish_and_store(step, key, tool, outcome);
    store_unlock(lock);
    return verdict;
}

static Verdict obtain(const Step *step, Digest key, Outcome *outcome) {
    Child tool;
    if (head_start_take(&tool)) return finish_head_start(step, key, tool, outcome);

    Buffer entry = {0};
    int lock = NO_LOCK;
    bool found = store_get(key, &entry);
    if (!found) {
        head_start_await_others();
        lock = store_try_lock(key);
        /* Who has waited takes no lock. The step may have failed, and cells should not queue up to fail in turn. */
        if (lock == NO_LOCK) store_await(key);
        found = store_get(key, &entry);
    }
    Verdict verdict;
    if (!found) verdict = run_and_store(step, key, outcome);
    else if (tool_starts(step) && result_unpack(step, &entry, outcome)) verdict = HIT;
    else verdict = BYPASS;
    store_unlock(lock);
    return verdict; /* the outcome may point into the entry, which lasts as long as this short process */
}

/* Symbols are named after the module id. nvcc builds it from the file's first external definition, or else from
 * a process id, so that even two compiles of one file can be linked together. Those must not share an entry. */
static bool is_unique_in_cell(const Step *step, Digest key) {
    static const char *const WITH_PROCESS_ID[] = {"*_????????_+([0-9])", "*tmpxft_*"};
    if (step->has_random_id) return ledger_add(key);
    Buffer id = {0};
    if (!step->module_id || !read_file(step->module_id, &id)) return true;
    for (size_t i = 0; i < sizeof WITH_PROCESS_ID / sizeof *WITH_PROCESS_ID; i++)
        if (fnmatch(WITH_PROCESS_ID[i], id.data, FNM_EXTMATCH) == 0) return ledger_add(digest_of(id.data, id.size));
    return true;
}

/* A step that proves uncacheable may be under way already. */
static void end_with_head_start(void) {
    Child tool;
    Outcome outcome;
    head_start_release();
    if (head_start_take(&tool) && wait_captured(tool, &outcome)) finish_as(&outcome);
}

void reuse_or_run(Step *step) {
    if (!describe(step)) {
        end_with_head_start();
        return;
    }
    Outcome outcome;
    int runs = 0;
    /* A result that this cell may not use again sends it on to the next entry of a series. The tool itself can
     * repeat an id from the cache by chance, but not twice. */
    for (;; hash_text(&step->key, "next")) {
        Digest key = hash_digest(step->key);
        Verdict verdict = obtain(step, key, &outcome);
        if (verdict == BYPASS) return;
        if (verdict == MISS) runs++;
        if (outcome.status != 0 || is_unique_in_cell(step, key) || runs == 2) break;
    }
    execv(runs ? REPORT_MISS : REPORT_HIT, step->args);
    finish_as(&outcome);
}
