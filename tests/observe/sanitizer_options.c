/* Compiled in, since a variable would reach the builds under test too. programs.py defines REPORTS. */
#define _GNU_SOURCE
#include <errno.h>
#include <string.h>

const char *__asan_default_options(void) { return "log_path=" REPORTS "/asan:handle_abort=1"; }
const char *__ubsan_default_options(void) { return "log_path=" REPORTS "/ubsan:print_stacktrace=1"; }

/* LeakSanitizer cannot work in a traced process, which the cache is. It lives for only one step. */
int __lsan_is_turned_off(void) { return strcmp(program_invocation_short_name, "compile-cache") == 0; }
