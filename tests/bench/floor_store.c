/* The storage floors, from LMDB and libsodium alone. Prints the nanoseconds of each round.
 *
 *     floor_store commit ROUNDS RECORDS FOLDER    one durable commit of adjacent 1 KB records
 *     floor_store open ROUNDS RECORDS BYTES       deriving each record's key, and opening it
 */
#include <endian.h>
#include <err.h>
#include <lmdb.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { SEAL_BYTES = crypto_aead_xchacha20poly1305_ietf_ABYTES, MOST_BYTES = 1 << 16 };

static unsigned char plain[MOST_BYTES];
static const unsigned char nonce[crypto_aead_xchacha20poly1305_ietf_NPUBBYTES];

static void print_since(struct timespec start)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    printf("%ld\n", (now.tv_sec - start.tv_sec) * 1000000000L + now.tv_nsec - start.tv_nsec);
}

static void check(int status)
{
    if (status != 0)
        errx(1, "%s", mdb_strerror(status));
}

static void time_commits(size_t rounds, size_t records, const char *folder)
{
    MDB_env *env;
    uint64_t counter = 0;

    check(mdb_env_create(&env));
    check(mdb_env_set_mapsize(env, 1UL << 32));
    check(mdb_env_open(env, folder, 0, 0600));
    while (rounds--) {
        struct timespec start;
        MDB_txn *txn;
        MDB_dbi table;

        clock_gettime(CLOCK_MONOTONIC, &start);
        check(mdb_txn_begin(env, NULL, 0, &txn));
        check(mdb_dbi_open(txn, NULL, 0, &table));
        for (size_t i = 0; i < records; i++) {
            uint64_t key = htobe64(counter++);

            check(
                mdb_put(txn, table, &(MDB_val){ sizeof key, &key }, &(MDB_val){ 1024, plain }, 0));
        }
        check(mdb_txn_commit(txn));
        print_since(start);
    }
    mdb_env_close(env);
}

/* A record's key is a hash of two 32-byte slots. */
static void derive(size_t record, unsigned char key[32])
{
    uint64_t slots[8] = { record };

    crypto_generichash(key, 32, (const unsigned char *)slots, sizeof slots, NULL, 0);
}

static void time_opening(size_t rounds, size_t records, size_t bytes)
{
    size_t stride = bytes + SEAL_BYTES;
    unsigned char key[32], *sealed = calloc(records + 1, stride);

    if (!sealed || bytes > MOST_BYTES || sodium_init() < 0)
        errx(1, "cannot prepare the records");
    for (size_t i = 0; i < records; i++) {
        derive(i, key);
        crypto_aead_xchacha20poly1305_ietf_encrypt(sealed + i * stride, NULL, plain, bytes, NULL, 0,
                                                   NULL, nonce, key);
    }
    while (rounds--) {
        struct timespec start;

        clock_gettime(CLOCK_MONOTONIC, &start);
        for (size_t i = 0; i < records; i++) {
            derive(i, key);
            if (crypto_aead_xchacha20poly1305_ietf_decrypt(plain, NULL, NULL, sealed + i * stride,
                                                           stride, NULL, 0, nonce, key) != 0)
                errx(1, "a record did not open");
        }
        print_since(start);
    }
    free(sealed);
}

int main(int argc, char **argv)
{
    if (argc != 5)
        errx(2, "usage: floor_store commit|open ROUNDS RECORDS FOLDER|BYTES");

    size_t rounds = strtoul(argv[2], NULL, 10), records = strtoul(argv[3], NULL, 10);
    if (strcmp(argv[1], "commit") == 0)
        time_commits(rounds, records, argv[4]);
    else
        time_opening(rounds, records, strtoul(argv[4], NULL, 10));
    return 0;
}
