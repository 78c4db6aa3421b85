/* cl.exe and link.exe. Hands its arguments to msvc.py, which runs outside Wine, where the tracer sees the
 * compiler and the linker as it does on Linux. */
#include <direct.h>
#include <stdio.h>
#include <stdlib.h>
#include <windows.h>

static char *utf8(const wchar_t *text) {
    if (!text) return "";
    int size = WideCharToMultiByte(CP_UTF8, 0, text, -1, NULL, 0, NULL, NULL);
    char *result = malloc(size);
    WideCharToMultiByte(CP_UTF8, 0, text, -1, result, size, NULL, NULL);
    return result;
}

int wmain(int argc, wchar_t **argv) {
    /* CreateProcess can start a Linux program, but cannot wait for it. */
    LONG(WINAPI * spawn)(char **, int) = (void *)GetProcAddress(GetModuleHandleW(L"ntdll"), "__wine_unix_spawnvp");
    wchar_t temporary[MAX_PATH], output[MAX_PATH];
    GetTempPathW(MAX_PATH, temporary);
    GetTempFileNameW(temporary, L"out", 0, output);

    char *fixed[] = {"/usr/bin/python3", "-I", "/opt/msvc/msvc.py", TOOL, utf8(output), utf8(_wgetcwd(NULL, 0)),
                     utf8(_wgetenv(L"INCLUDE")), utf8(_wgetenv(L"LIB"))};
    size_t count = sizeof fixed / sizeof *fixed;
    char **command = memcpy(calloc(count + argc, sizeof *command), fixed, sizeof fixed);
    for (int i = 1; i < argc; i++) command[count++] = utf8(argv[i]);
    int status = spawn(command, 1);

    /* A Linux program cannot write to a Windows pipe, so its output comes back in a file. */
    FILE *file = _wfopen(output, L"rb");
    for (int c; file && (c = getc(file)) != EOF;) putchar(c);
    if (file) fclose(file);
    DeleteFileW(output);
    return status;
}
