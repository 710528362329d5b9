/* Times HTTP calls to a loopback port, at less cost than a client in Python would add.
 *
 *     load PORT SCRIPT...
 *
 * Each script is played on a connection of its own, all at once. It holds whole requests, each
 * after its length as a native 32-bit number. Prints a line for each call: the script's index, the
 * status, the bytes of the reply, and the nanoseconds at its start and its end.
 */
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { REPLY_BYTES = 256 << 20, MOST_SCRIPTS = 256 };

struct player {
    pthread_t thread;
    int index, peer;
    const char *script, *end;
    char *reply, *report;
};

static pthread_barrier_t all_ready;

static int64_t nanoseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static size_t receive_more(const struct player *player, size_t held)
{
    ssize_t got = read(player->peer, player->reply + held, REPLY_BYTES - held - 1);

    if (got <= 0)
        errx(1, "the server closed the connection");
    player->reply[held + got] = '\0';
    return held + got;
}

static size_t receive_reply(const struct player *player)
{
    char *reply = player->reply, *body;
    size_t held = 0;

    do
        held = receive_more(player, held);
    while (!(body = strstr(reply, "\r\n\r\n")));

    size_t head_bytes = body + 4 - reply;
    const char *length = memmem(reply, head_bytes, "Content-Length:", 15);
    bool chunked = !length && memmem(reply, head_bytes, "chunked", 7);
    size_t body_bytes = length ? strtoul(length + 15, NULL, 10) : 0;
    while (chunked ? strcmp(reply + held - 7, "\r\n0\r\n\r\n") != 0
                   : held < head_bytes + body_bytes)
        held = receive_more(player, held);
    return held - head_bytes;
}

static void *play(void *argument)
{
    struct player *player = argument;
    size_t report_bytes;
    FILE *report = open_memstream(&player->report, &report_bytes);
    uint32_t length;

    pthread_barrier_wait(&all_ready);
    for (const char *at = player->script; at < player->end; at += sizeof length + length) {
        memcpy(&length, at, sizeof length);

        int64_t start = nanoseconds();
        if (write(player->peer, at + sizeof length, length) != length)
            err(1, "write");

        size_t bytes = receive_reply(player);
        int64_t end = nanoseconds();
        (void)fprintf(report, "%d %.3s %zu %" PRId64 " %" PRId64 "\n", player->index,
                      player->reply + strlen("HTTP/1.1 "), bytes, start, end);
    }
    (void)fclose(report);
    return NULL;
}

static void prepare(struct player *player, const char *port, const char *path)
{
    struct sockaddr_in address = { .sin_family = AF_INET,
                                   .sin_port = htons(strtoul(port, NULL, 10)),
                                   .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    int file = open(path, O_RDONLY), on = 1;
    size_t bytes = lseek(file, 0, SEEK_END);

    player->script = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE | MAP_POPULATE, file, 0);
    player->reply = malloc(REPLY_BYTES);
    if (player->script == MAP_FAILED || !player->reply)
        err(1, "%s", path);
    player->end = player->script + bytes;
    player->peer = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(player->peer, (struct sockaddr *)&address, sizeof address) != 0)
        err(1, "connect");
    setsockopt(player->peer, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

int main(int argc, char **argv)
{
    static struct player players[MOST_SCRIPTS];
    int count = argc - 2;

    if (count < 1 || count > MOST_SCRIPTS)
        errx(2, "usage: load PORT SCRIPT...");
    pthread_barrier_init(&all_ready, NULL, count);
    for (int i = 0; i < count; i++) {
        players[i].index = i;
        prepare(&players[i], argv[1], argv[i + 2]);
        if (pthread_create(&players[i].thread, NULL, play, &players[i]) != 0)
            errx(1, "cannot start a thread");
    }
    for (int i = 0; i < count; i++)
        pthread_join(players[i].thread, NULL);
    for (int i = 0; i < count; i++)
        (void)fputs(players[i].report, stdout);
    return 0;
}
