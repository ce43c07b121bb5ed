/* A server with a thread for each connection, and a check-then-act bug. In C, since the GIL would widen the window.
 *
 * POST /claim/N checks that slot N is free, sleeps for argv[1] microseconds, and takes it. Requests have no body.
 * GET /report gives [arrivals, winners, the window in ns] for each slot used, and frees them all.
 */
#define _GNU_SOURCE
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum { SLOTS = 256, THREADS = 64 };

static struct { atomic_long taken, arrivals, winners, open_ns; } slots[SLOTS];
static struct timespec window;
static int listener;

static long now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

/* Waking takes time, so find the sleep whose median length is the one wanted. */
static void calibrate(long wanted_ns) {
    window.tv_nsec = wanted_ns;
    for (int turn = 0; turn < 300; turn++) {
        long start = now_ns();
        nanosleep(&window, NULL);
        window.tv_nsec += now_ns() - start > wanted_ns && window.tv_nsec > 500 ? -500 : 500;
    }
}

static int claim(unsigned slot) {
    slots[slot].arrivals++;
    if (slots[slot].taken) return 409;
    long checked = now_ns();
    nanosleep(&window, NULL);
    /* The first to act closes the window. */
    if (!atomic_exchange(&slots[slot].taken, 1)) slots[slot].open_ns = now_ns() - checked;
    slots[slot].winners++;
    return 200;
}

static void report(char *body) {
    char *end = body + sprintf(body, "[");
    for (int slot = 0; slot < SLOTS; slot++) {
        long arrivals = atomic_exchange(&slots[slot].arrivals, 0);
        if (!arrivals) continue;
        end += sprintf(end, "%s[%ld,%ld,%ld]", end == body + 1 ? "" : ",", arrivals,
                       atomic_exchange(&slots[slot].winners, 0), atomic_exchange(&slots[slot].open_ns, 0));
        slots[slot].taken = 0;
    }
    sprintf(end, "]");
}

static void converse(int line) {
    char request[4096], body[SLOTS * 66], answer[sizeof body + 128];
    for (;;) {
        size_t size = 0;
        do {
            ssize_t got = read(line, request + size, sizeof request - 1 - size);
            if (got <= 0) return;
            request[size += got] = 0;
        } while (!strstr(request, "\r\n\r\n"));
        unsigned slot;
        int status = 200;
        body[0] = 0;
        if (sscanf(request, "POST /claim/%u", &slot) == 1 && slot < SLOTS) status = claim(slot);
        else if (!strncmp(request, "GET /report ", 12)) report(body);
        else status = 404;
        int length = sprintf(answer, "HTTP/1.1 %d -\r\nContent-Length: %zu\r\n\r\n%s", status, strlen(body), body);
        if (write(line, answer, length) != length) return;
    }
}

static void *serve(void *unused) {
    for (int line, on = 1; (line = accept(listener, NULL, NULL)) >= 0; close(line)) {
        setsockopt(line, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
        converse(line);
    }
    return unused;
}

int main(int count, char **arguments) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    if (count != 2) return 2;
    /* The default slack would add 50 microseconds to each sleep. Threads inherit this one. */
    prctl(PR_SET_TIMERSLACK, 1UL);
    calibrate(atol(arguments[1]) * 1000);
    signal(SIGPIPE, SIG_IGN);
    listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (void *)&address, size) || listen(listener, 128) || getsockname(listener, (void *)&address, &size))
        return 1;
    for (int index = 0; index < THREADS; index++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, serve, NULL)) return 1;
    }
    printf("%d\n", ntohs(address.sin_port));
    fflush(stdout);
    while (getchar() != EOF) {}
    return 0;
}
