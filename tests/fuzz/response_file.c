/* Sections: a compiler's command line, a word to a line; its environment; what each response file holds.
 * Whatever they are, each of the tracer's records stays on its line. And words that are written into a response
 * file, in any of the ways to quote them, come out as they were. */
#define _GNU_SOURCE
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "input.h"

static Buffer every_file;

/* Each path is that one file, or a directory if it ends in a slash. */
static int fake_stat(const char *path, struct stat *status) {
    bool is_directory = path[strlen(path) - 1] == '/';
    *status = (struct stat){.st_mode = is_directory ? S_IFDIR : S_IFREG, .st_size = every_file.size};
    return 0;
}

#define stat(path, status) fake_stat(path, status)
#define fopen(path, mode) ((void)(path), fmemopen(every_file.data, every_file.size, mode))
#define realpath(path, real) strcpy(real, path)
#include "cell/record.c" /* for its static functions */

static List list_of(char **lines) {
    List list = {0};
    for (; *lines; lines++) push(&list, strdup(*lines));
    return list;
}

static void assert_records_keep_their_lines(char **words, char **variables) {
    List args = list_of(words);
    List env = list_of(variables);
    char *records;
    size_t size;
    out = open_memstream(&records, &size);
    record_start(1, 0, AS_CHILD, getpid(), *words, &args, &env);
    fclose(out);
    assert(strlen(records) == size && strncmp(records, "start\t1\t", strlen("start\t1\t")) == 0);
    for (const char *line = records; *(line = strchr(line, '\n') + 1);)
        assert(strncmp(line, "directory\t1\t", strlen("directory\t1\t")) == 0);
    free(records);
    drop(&args);
    drop(&env);
}

/* Each word gets a dash, so that none is empty or names a further file. */
static void assert_quoting_gives_back(char **words, const char *quote, const char *ending) {
    buffer_free(&every_file);
    for (char **word = words; *word; word++) {
        buffer_append(&every_file, " -.", 3);
        buffer_append(&every_file, quote, strlen(quote));
        for (const char *at = *word; *at; at++) {
            if (*at == '\\' || strchr(*quote ? quote : " \t\r\"'", *at)) buffer_append(&every_file, "\\", 1);
            buffer_append(&every_file, at, 1);
        }
        buffer_append(&every_file, quote, strlen(quote));
    }
    buffer_append(&every_file, ending, strlen(ending));

    List expanded = {0};
    expand(getpid(), "", "@/file", &expanded, &(int){0});
    size_t count = 0;
    for (; words[count]; count++) assert(count < expanded.count && strcmp(expanded.at[count] + 2, words[count]) == 0);
    assert(count == expanded.count);
    drop(&expanded);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!watched[VARIABLE].count) push(&watched[VARIABLE], strdup("*"));
    Input input = {data, size};
    char **words = next_lines(&input);
    char **variables = next_lines(&input);
    every_file = next_section(&input);
    assert_records_keep_their_lines(words, variables);
    assert_quoting_gives_back(words, "\"", "\r\n");
    assert_quoting_gives_back(words, "'", "");
    assert_quoting_gives_back(words, "", "\\"); /* at the very end, it escapes nothing */
    free_lines(words);
    free_lines(variables);
    buffer_free(&every_file);
    return 0;
}
