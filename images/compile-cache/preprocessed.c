#define _GNU_SOURCE
#include "preprocessed.h"

#include <ctype.h>
#include <string.h>

#include "paths.h"

/* With these, code can compute on the path of any marker, or on a column. */
static const char *const LOCATION_BUILTINS[] = {"__builtin_FILE", "__builtin_source_location", "__builtin_COLUMN"};
static const char CUB_DEBUG_HEADER[] = "/cub/util_debug.cuh";

typedef struct {
    Numbering numbering;
    const char *start, *end;
    bool is_input;
    Verbatim verbatim;

    Number named;     /* by the last marker, which is what __FILE__ gives */
    Number included;  /* the file that is being read, whatever a #line in it says */
    Buffer includers; /* a stack of Number */
    bool is_system;

    uint64_t brackets; /* a bit for each that is open, the innermost lowest: whether it is a printing call's */
    bool has_cub_debug;
    bool defines_assert_fail;
} Scan;

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool ends_with(const char *start, const char *end, const char *suffix) {
    size_t size = strlen(suffix);
    return (size_t)(end - start) >= size && memcmp(end - size, suffix, size) == 0;
}

static bool is_in_word(char byte) {
    return isalnum((unsigned char)byte) || byte == '_' || byte == '$' || byte & 0x80;
}

static const char *start_of_word(const Scan *scan, const char *at) {
    while (at > scan->start && is_in_word(at[-1])) at--;
    return at;
}

static const char *before_spaces(const Scan *scan, const char *at) {
    while (at > scan->start && at[-1] == ' ') at--;
    return at;
}

static const char *after(const Scan *scan, const char *at, const char *text, size_t size) {
    const char *found = memmem(at, scan->end - at, text, size);
    return found ? found + size : scan->end;
}

static const char *end_of_line(const Scan *scan, const char *at) {
    return memchr(at, '\n', scan->end - at) ?: scan->end;
}

/* The quote that closes the one at `opening`, or else the end of the line. */
static const char *closing_quote(const Scan *scan, const char *opening) {
    const char *at = opening + 1;
    while (at < scan->end && *at != *opening && *at != '\n') at += *at == '\\' && at + 1 < scan->end ? 2 : 1;
    return at;
}

static void follow_marker(Scan *scan, Number number, const char *flags, const char *line_end) {
    scan->named = number;
    scan->is_system = memchr(flags, '3', line_end - flags);
    if (memchr(flags, '1', line_end - flags)) {
        buffer_append(&scan->includers, &scan->included, sizeof(Number));
        scan->included = number;
    } else if (memchr(flags, '2', line_end - flags) && scan->includers.size) {
        scan->includers.size -= sizeof(Number);
        memcpy(&scan->included, scan->includers.data + scan->includers.size, sizeof(Number));
    }
}

/* Returns the end of the line if it is a marker or an #include, else its start. */
static const char *read_directive(Scan *scan, const char *line) {
    bool is_marker = (line[1] == ' ' && isdigit((unsigned char)line[2])) || starts_with(line, "#line ");
    if (!is_marker && !starts_with(line, "#include \"")) return line;
    const char *line_end = end_of_line(scan, line);
    const char *opening = memchr(line, '"', line_end - line);
    if (!opening) return line_end;
    const char *closing = closing_quote(scan, opening);
    if (closing >= line_end) return line;

    const char *path = opening + 1;
    size_t size = closing - path;
    Number number = scan->is_input ? paths_add(path, size) : paths_find(path, size);
    if (number) numbering_replace(&scan->numbering, path, size, number);
    else if (is_marker) paths_pin_namesakes(path, size);
    if (is_marker) follow_marker(scan, number, closing, line_end);
    scan->has_cub_debug |= ends_with(path, closing, CUB_DEBUG_HEADER);
    return line_end;
}

static const char *read_start_of_line(Scan *scan, const char *line) {
    const char *rest = *line == '#' ? read_directive(scan, line) : line;
    if (rest != line || scan->verbatim < (scan->is_system ? ALL_FILES : USER_FILES)) return rest;
    const char *code = line + strspn(line, " \t");
    if (code < scan->end && *code != '\n') paths_need_content(scan->included);
    return line;
}

/* cub::Debug is what CubDebug expands to. cudafe++ may spell out CUB's inline namespace between the two words. */
static bool is_cub_debug(const Scan *scan, const char *name_end) {
    if (!scan->has_cub_debug || !ends_with(scan->start, name_end, "::Debug")) return false;
    const char *scope = start_of_word(scan, name_end - strlen("::Debug"));
    if (starts_with(scope, "CUB_") && ends_with(scan->start, scope, "::")) scope = start_of_word(scan, scope - 2);
    return starts_with(scope, "cub::");
}

/* Whether the parenthesis opens a call of a function that does nothing with a file's name but print it at run time. */
static bool opens_printing_call(Scan *scan, const char *parenthesis) {
    const char *name_end = before_spaces(scan, parenthesis);
    if (!ends_with(scan->start, name_end, "__assert_fail")) return is_cub_debug(scan, name_end);
    if (name_end - start_of_word(scan, name_end) != strlen("__assert_fail")) return false;
    /* A program that brings its own in place of the C library's may do anything there. */
    bool has_parameters = is_in_word(parenthesis[1 + strspn(parenthesis + 1, " \n")]);
    if (has_parameters && parenthesis[strcspn(parenthesis, ";{")] == '{') scan->defines_assert_fail = true;
    return true;
}

/* Whether the literal is a whole argument of a printing call, and the next is a line number. */
static bool is_only_printed(const Scan *scan, const char *opening, const char *closing) {
    if (!(scan->brackets & 1) || !ends_with(scan->start, before_spaces(scan, opening), ",")) return false;
    return starts_with(closing, "\", ") && isdigit((unsigned char)closing[3]);
}

static bool is_raw(const Scan *scan, const char *opening) {
    static const char *const PREFIXES[] = {"R\"", "LR\"", "uR\"", "UR\"", "u8R\""};
    const char *word = start_of_word(scan, opening);
    for (size_t i = 0; i < sizeof PREFIXES / sizeof *PREFIXES; i++)
        if (starts_with(word, PREFIXES[i])) return true;
    return false;
}

/* It may hold anything, even line markers: libraries embed preprocessed source to compile it at run time. */
static const char *read_raw_string(const Scan *scan, const char *opening) {
    const char *delimiter = opening + 1;
    Buffer ending = {0};
    buffer_append(&ending, ")", 1);
    buffer_append(&ending, delimiter, strcspn(delimiter, "(\n"));
    buffer_append(&ending, "\"", 1);
    const char *rest = after(scan, delimiter, ending.data, ending.size);
    buffer_free(&ending);
    paths_pin_mentioned(opening, rest);
    return rest;
}

static const char *after_quote(const Scan *scan, const char *closing) {
    return closing < scan->end && *closing != '\n' ? closing + 1 : closing;
}

static const char *read_string(Scan *scan, const char *opening) {
    if (is_raw(scan, opening)) return read_raw_string(scan, opening);
    const char *closing = closing_quote(scan, opening);
    const char *text = opening + 1;
    size_t size = closing - text;
    bool is_own_path = *text == '/' && scan->named && paths_find(text, size) == scan->named;
    if (is_own_path && !paths_is_temporary(scan->named) && is_only_printed(scan, opening, closing)) {
        numbering_replace(&scan->numbering, text, size, scan->named);
        paths_note_literal(scan->named);
    } else {
        paths_pin_mentioned(text, closing);
    }
    return after_quote(scan, closing);
}

static bool separates_digits(const Scan *scan, const char *quote) {
    const char *word = start_of_word(scan, quote);
    bool follows_separator = word > scan->start && word[-1] == '\''; /* as the second in 0x1'ff'ff does */
    return word < quote && (isdigit((unsigned char)*word) || follows_separator);
}

/* Reads what starts at `at`, and returns where that ends. */
static const char *read_next(Scan *scan, const char *at) {
    switch (*at) {
    case '\n':
        return read_start_of_line(scan, at + 1);
    case '"':
        return read_string(scan, at);
    case '\'':
        return separates_digits(scan, at) ? at + 1 : after_quote(scan, closing_quote(scan, at));
    case '/':
        if (at[1] == '*') return after(scan, at + 2, "*/", 2);
        return at[1] == '/' ? end_of_line(scan, at) : at + 1;
    case '(':
    case '[':
    case '{':
        scan->brackets = scan->brackets << 1 | (*at == '(' && opens_printing_call(scan, at));
        return at + 1;
    case ')':
    case ']':
    case '}':
        scan->brackets >>= 1;
        return at + 1;
    default:
        return at + 1;
    }
}

static Buffer number_text(Scan *scan, const Buffer *text) {
    static const bool MATTERS[256] = {
        ['\n'] = 1, ['"'] = 1, ['\''] = 1, ['/'] = 1, ['('] = 1, [')'] = 1, ['['] = 1, [']'] = 1, ['{'] = 1, ['}'] = 1,
    };
    if (!text->size) return (Buffer){0};
    scan->numbering.text = text;
    scan->start = text->data;
    const char *end = scan->end = text->data + text->size;
    for (const char *at = read_start_of_line(scan, scan->start); at < end;)
        at = MATTERS[(unsigned char)*at] ? read_next(scan, at) : at + 1;
    buffer_free(&scan->includers);
    if (scan->defines_assert_fail) paths_pin_literals();
    return numbering_finish(&scan->numbering);
}

Buffer number_preprocessed(const Buffer *text, const char *main_file, Verbatim verbatim) {
    Scan scan = {.is_input = true, .verbatim = verbatim};
    if (main_file) scan.included = paths_add(main_file, strlen(main_file));
    Buffer numbered = number_text(&scan, text);
    for (size_t i = 0; i < sizeof LOCATION_BUILTINS / sizeof *LOCATION_BUILTINS; i++)
        if (buffer_contains(text, LOCATION_BUILTINS[i])) paths_pin_all();
    return numbered;
}

Buffer number_generated_source(const Buffer *text) {
    return number_text(&(Scan){0}, text);
}
