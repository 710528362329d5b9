/* The HTTP floor: libmicrohttpd, with a thread a connection, answers any request with a constant.
 *
 *     floor_http REPLY_BYTES
 *
 * Prints its loopback port, and serves until its standard input ends.
 */
#include <arpa/inet.h>
#include <err.h>
#include <microhttpd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static enum MHD_Result answer(void *reply, struct MHD_Connection *connection, const char *url,
                              const char *method, const char *version, const char *body,
                              size_t *body_bytes, void **seen)
{
    (void)url, (void)method, (void)version, (void)body;
    if (*seen && !*body_bytes)
        return MHD_queue_response(connection, MHD_HTTP_OK, reply);
    *seen = reply;
    *body_bytes = 0;
    return MHD_YES;
}

int main(int argc, char **argv)
{
    static char body[1 << 20];
    struct sockaddr_in address = { .sin_family = AF_INET,
                                   .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    size_t bytes = argc == 2 ? strtoul(argv[1], NULL, 10) : 0;

    if (bytes == 0 || bytes > sizeof body)
        errx(2, "usage: floor_http REPLY_BYTES");
    memset(body, 'x', bytes);

    struct MHD_Daemon *server = MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD, 0, NULL, NULL, answer,
        MHD_create_response_from_buffer(bytes, body, MHD_RESPMEM_PERSISTENT), MHD_OPTION_SOCK_ADDR,
        &address, MHD_OPTION_END);
    if (!server)
        errx(1, "cannot listen");
    printf("%u\n", MHD_get_daemon_info(server, MHD_DAEMON_INFO_BIND_PORT)->port);
    (void)fflush(stdout);
    while (getchar() != EOF)
        continue;
    return 0;
}
