/* usage: loads WATCH PROGRAM ARGUMENT...
 *
 * Runs a check, and records on descriptor 3 where the dynamic loader looks for CUDA's libraries, which it maps,
 * and which marked files anything reads.
 * The kernel tells us through a seccomp listener. That leaves ptrace to the check, which a debugger and
 * LeakSanitizer need, and adds nothing to its environment. Where there is no listener to be had, the check runs
 * unobserved. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "marks.h"
#include "record.h"

#ifdef __x86_64__
#define ARCH AUDIT_ARCH_X86_64
#else
#define ARCH AUDIT_ARCH_AARCH64
enum { SYS_open = 0xff00 }; /* it has only openat */
#endif

enum { RECORDS = 3, OWN_FAILURE = 125, WAIT_KILLABLE = 1 << 5, STACK_FRAMES = 64 << 10 };
enum { NOT_READING = O_TRUNC | O_DIRECTORY | O_PATH };
static int listener;
static sem_t listening;

/* The library that each thread has just opened, until it maps it. A clash only loses a record. */
typedef struct { pid_t thread; char *real; } Opened;
static Opened opened[4096];
static Opened *opened_by(pid_t thread) { return &opened[thread % (sizeof opened / sizeof *opened)]; }

static FILE *open_proc(pid_t thread, const char *name) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", thread, name);
    return fopen(path, "re");
}

static bool read_path(pid_t thread, unsigned long address, char *path) {
    FILE *memory = open_proc(thread, "mem");
    if (!memory) return false;
    ssize_t length = pread(fileno(memory), path, PATH_MAX, address);
    fclose(memory);
    return length > 0 && memchr(path, 0, length);
}

typedef struct { bool is_loader, is_emulator, has_cache; } Caller;

static Caller identify(pid_t thread, unsigned long instruction) {
    Caller caller = {0};
    char line[PATH_MAX + 128];
    unsigned long start, end;
    FILE *maps = open_proc(thread, "maps");
    if (!maps) return caller;
    while (fgets(line, sizeof line, maps) && sscanf(line, "%lx-%lx", &start, &end) == 2) {
        const char *name = base_name(line);
        /* The loader maps its cache when a search gets that far, and unmaps it when the load is over. */
        caller.has_cache |= !strncmp(name, "ld.so.cache", 11);
        if (instruction < start || instruction >= end) continue;
        caller.is_loader = !strncmp(name, "ld-", 3);
        caller.is_emulator = strstr(name, "qemu") || strstr(name, "-binfmt");
    }
    fclose(maps);
    return caller;
}

/* glibc puts each candidate of a search together on its stack. A path that it was given, or that it has from its
 * cache, is on the heap. */
static bool is_on_stack(pid_t thread, unsigned long address) {
    unsigned long stack = 0;
    /* The file says "running" until the thread has gone to sleep. */
    for (int attempt = 0; attempt < 1000 && !stack; attempt++) {
        FILE *call = open_proc(thread, "syscall");
        if (!call) break;
        if (fscanf(call, "%*d %*x %*x %*x %*x %*x %*x %lx", &stack) != 1) usleep(100);
        fclose(call);
    }
    return address >= stack && address - stack < STACK_FRAMES;
}

static const char *library_path(List *env) {
    static const char prefix[] = "LD_LIBRARY_PATH=";
    for (size_t i = 0; i < env->count; i++)
        if (!strncmp(env->at[i], prefix, strlen(prefix))) return env->at[i] + strlen(prefix);
    return "";
}

static void on_open_by_loader(pid_t thread, const char *path, unsigned long address, unsigned long instruction) {
    char full[PATH_MAX], real[PATH_MAX], id[16];
    if (!is_watched(LOADABLE, base_name(path))) return;
    Caller caller = identify(thread, instruction);
    if (!caller.is_loader && !caller.is_emulator) return;

    const char *how = "unknown";
    if (!caller.is_emulator) how = is_on_stack(thread, address) ? "search" : "direct";
    if (!realpath(absolute(thread, AT_FDCWD, path, full), real)) *real = 0;
    List env = {0};
    read_proc_strings(thread, "environ", &env);
    snprintf(id, sizeof id, "%d", thread);
    record("try", id, path, full, real, how, caller.has_cache ? "1" : "0", library_path(&env), NULL);
    drop(&env);

    Opened *last = opened_by(thread);
    free(last->real);
    *last = (Opened){thread, *real ? strdup(real) : NULL};
}

/* At open, openat or execve. */
static void on_read(pid_t thread, const struct seccomp_data *call) {
    char path[PATH_MAX], full[PATH_MAX];
    struct stat file;
    bool has_directory = call->nr == SYS_openat;
    unsigned long address = call->args[has_directory];
    if (!read_path(thread, address, path)) return;
    absolute(thread, has_directory ? (int)call->args[0] : AT_FDCWD, path, full);
    if (!stat(full, &file)) note_if_marked(thread, full, &file);
    /* The loader opens with O_CLOEXEC alone. */
    if (call->nr != SYS_execve && (int)call->args[has_directory + 1] == (O_RDONLY | O_CLOEXEC))
        on_open_by_loader(thread, path, address, call->instruction_pointer);
}

static void on_map(pid_t thread, int descriptor) {
    char link[64], real[PATH_MAX], id[16];
    Opened *last = opened_by(thread);
    if (last->thread != thread || !last->real) return;
    snprintf(link, sizeof link, "/proc/%d/fd/%d", thread, descriptor);
    snprintf(id, sizeof id, "%d", thread);
    if (realpath(link, real) && !strcmp(real, last->real)) record("map", id, NULL);
    free(last->real);
    last->real = NULL;
}

/* This thread is started before the filter is set, so its own calls are not held up. */
static void *serve(void *unused) {
    while (sem_wait(&listening)) {}
    for (;;) {
        struct seccomp_notif request = {0};
        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &request)) {
            if (errno == EINTR || errno == ENOENT) continue;
            perror("cudamatrix: cannot observe the check");
            _exit(OWN_FAILURE);
        }
        struct seccomp_data *call = &request.data;
        if (call->nr == SYS_mmap) on_map(request.pid, call->args[4]);
        else on_read(request.pid, call);
        struct seccomp_notif_resp reply = {.id = request.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
        ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &reply);
    }
    return unused;
}

#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define JUMP(test, value, yes, no) BPF_JUMP(BPF_JMP | test | BPF_K, value, yes, no)
#define NOTIFY BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF)
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

static int listen_to_loader(void) {
    /* Nothing but the loader still uses MAP_DENYWRITE. */
    struct sock_filter filter[] = {
        LOAD(arch), JUMP(BPF_JEQ, ARCH, 1, 0), ALLOW,
        LOAD(nr),
        JUMP(BPF_JEQ, SYS_execve, 0, 1), NOTIFY,
        JUMP(BPF_JEQ, SYS_openat, 0, 4), LOAD(args[2]), JUMP(BPF_JSET, NOT_READING, 1, 0), NOTIFY, ALLOW,
        JUMP(BPF_JEQ, SYS_open, 0, 4), LOAD(args[1]), JUMP(BPF_JSET, NOT_READING, 1, 0), NOTIFY, ALLOW,
        JUMP(BPF_JEQ, SYS_mmap, 0, 3), LOAD(args[3]), JUMP(BPF_JSET, MAP_DENYWRITE, 0, 1), NOTIFY,
        ALLOW,
    };
    struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
    struct utsname system;
    int major, minor;
    /* Before Linux 5.5 a listener cannot let a call go on. */
    if (uname(&system) || sscanf(system.release, "%d.%d", &major, &minor) != 2 || major * 1000 + minor < 5005) return -1;
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)) return -1;
    /* Since Linux 5.19, a signal need not interrupt a call that we are looking at. */
    int flags = SECCOMP_FILTER_FLAG_NEW_LISTENER;
    int descriptor = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags | WAIT_KILLABLE, &program);
    return descriptor >= 0 ? descriptor : syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
}

int main(int argc, char **argv) {
    pthread_t server;
    if (argc < 3) return OWN_FAILURE;
    begin_records(argv[1], RECORDS);
    sem_init(&listening, 0, 0);
    listener = pthread_create(&server, NULL, serve, NULL) ? -1 : listen_to_loader();
    if (listener >= 0) sem_post(&listening);
    else record("unobserved", NULL);
    /* Under Yama, only an ancestor may read a process's memory, so orphans must stay ours. */
    prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0);

    pid_t check = fork();
    if (check <= 0) {
        if (!check) execv(argv[2], argv + 2);
        perror("cudamatrix: cannot start the check");
        _exit(OWN_FAILURE);
    }
    /* A check that ends with `kill 0` means its own processes. */
    signal(SIGTERM, SIG_IGN);
    int status;
    while (wait(&status) != check) {}
    _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}
