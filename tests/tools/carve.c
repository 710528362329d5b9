/* Recovers what it can from a data folder, as someone holding the master key would, and writes the
 * plaintext to standard output with noise in between.
 *
 *     carve MASTER_KEYS_IN_HEX FILE...
 *
 * It shares no code with the store and never follows LMDB's tree. Every byte of every file is tried
 * as the start of a record, in free pages too. Records are decrypted without their tags, so a torn
 * one gives up its text as well. A record that the slots it names do not open is tried with every
 * slot as its own, and with every slot as its owner's.
 */
#include <err.h>
#include <fcntl.h>
#include <sodium.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PAGE = 4096,
    PAGE_HEAD = 16,
    SLOT = 64,
    EXTENT_SLOTS = 1024,
    RECORD_HEAD = 16,
    NONCE = 24,
    OWNER_KEY = 35,
    OWNER_SLOT_AT = 40,
    MARKED = 128,
    SAMPLE = 512,
    TEXT_RUN = 16
};

struct bytes {
    const uint8_t *ptr;
    size_t len;
};

struct derived {
    uint8_t bytes[32];
};

struct key {
    uint8_t bytes[32];
    uint32_t slot;
    struct derived *with; /* for an owner's key, what it gives with each of `keys` */
};

static struct key *keys;
static size_t key_count;
static uint32_t slot_limit;

static void *grown(void *items, size_t count, size_t size)
{
    if (count % 1024 == 0 && !(items = realloc(items, (count + 1024) * size)))
        errx(2, "out of memory");
    return items;
}

static struct bytes map_file(const char *path)
{
    int fd = open(path, O_RDONLY);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0)
        err(2, "%s", path);

    void *map = status.st_size ? mmap(NULL, status.st_size, PROT_READ, MAP_SHARED, fd, 0) : "";

    if (map == MAP_FAILED)
        err(2, "%s", path);
    close(fd);
    return (struct bytes){ map, status.st_size };
}

static uint64_t number_at(const uint8_t *bytes, size_t size)
{
    uint64_t number = 0;

    memcpy(&number, bytes, size);
    return number;
}

static void unwrap_slot(const uint8_t *slot, uint32_t number, const uint8_t wrapping[32])
{
    uint8_t nonce[NONCE] = { 0 };
    struct key key = { .slot = number };

    memcpy(nonce, slot, 16);
    memcpy(nonce + 16, &number, sizeof number);
    if (crypto_aead_xchacha20poly1305_ietf_decrypt(key.bytes, NULL, NULL, slot + 16, SLOT - 16,
                                                   NULL, 0, nonce, wrapping) != 0)
        return;
    keys = grown(keys, key_count, sizeof key);
    keys[key_count++] = key;
}

static bool is_key_file(struct bytes file)
{
    return file.len >= 2 * PAGE && (memcmp(file.ptr, "contextd keys", 13) == 0 ||
                                    memcmp(file.ptr + PAGE, "contextd keys", 13) == 0);
}

static void find_keys(struct bytes file, const uint8_t master[32])
{
    uint8_t wrapping[32];

    crypto_generichash(wrapping, sizeof wrapping, (const uint8_t *)"wrap", 4, master, 32);
    for (size_t i = 0; 2 * PAGE + (i + 1) * SLOT <= file.len; i++) {
        const uint8_t *slot = file.ptr + 2 * PAGE + i * SLOT;
        uint32_t number = i / EXTENT_SLOTS / 2 * EXTENT_SLOTS + i % EXTENT_SLOTS;
        bool same_as_first =
            i / EXTENT_SLOTS % 2 && !memcmp(slot, slot - EXTENT_SLOTS * SLOT, SLOT);

        if (!same_as_first)
            unwrap_slot(slot, number, wrapping);
        if (number >= slot_limit)
            slot_limit = number + 1;
    }
}

static struct derived derive(const struct key *owner, const struct key *own)
{
    uint8_t both[64];
    struct derived derived;

    memcpy(both, owner->bytes, 32);
    memcpy(both + 32, own->bytes, 32);
    crypto_generichash(derived.bytes, sizeof derived, both, sizeof both, NULL, 0);
    return derived;
}

static void take_as_owner(struct key *key)
{
    if (!(key->with = calloc(key_count, sizeof *key->with)))
        errx(2, "out of memory");
    for (size_t i = 0; i < key_count; i++)
        key->with[i] = derive(key, &keys[i]);
}

static void find_owners(struct bytes file)
{
    for (size_t at = 0; at + OWNER_KEY + OWNER_SLOT_AT + 8 <= file.len; at++) {
        const uint8_t *row = file.ptr + at;

        if (row[0] != 'r' || row[OWNER_KEY - 2] != 0 || row[OWNER_KEY - 1] != 0xFF)
            continue;
        for (size_t i = 0; i < key_count; i++)
            if (!keys[i].with && keys[i].slot == number_at(row + OWNER_KEY + OWNER_SLOT_AT, 8))
                take_as_owner(&keys[i]);
    }
}

static size_t count_zeros(const uint8_t *bytes, size_t len)
{
    size_t zeros = 0;

    for (size_t i = 0; i < len; i++)
        zeros += !bytes[i];
    return zeros;
}

static bool looks_like_record(const uint8_t *head)
{
    uint64_t version = number_at(head, 8);

    /* A random nonce follows the head. */
    return version && !(version >> 53) && number_at(head + 8, 4) < slot_limit &&
           count_zeros(head + RECORD_HEAD, NONCE) <= 4;
}

/* By its start. A copy that was partly overwritten does not stand for a whole one. */
static bool seen_before(struct bytes sealed)
{
    static uint64_t *seen;
    static size_t count;
    uint64_t mark;

    crypto_shorthash((uint8_t *)&mark, sealed.ptr, sealed.len < MARKED ? sealed.len : MARKED,
                     (const uint8_t[crypto_shorthash_KEYBYTES]){ 0 });
    for (size_t i = 0; i < count; i++)
        if (seen[i] == mark)
            return true;
    seen = grown(seen, count, sizeof *seen);
    seen[count++] = mark;
    return false;
}

static bool is_printable(uint8_t byte)
{
    return byte >= ' ' && byte <= '~';
}

/* A run of TEXT_RUN covers one of the words that are looked at. */
static bool has_text(const uint8_t *bytes, size_t len)
{
    for (size_t at = 0; at + 8 <= len; at += 8) {
        size_t from = at, to = at;

        if (number_at(bytes + at, 8) & 0x8080808080808080)
            continue;
        while (from && is_printable(bytes[from - 1]))
            from--;
        while (to < len && is_printable(bytes[to]))
            to++;
        if (to - from >= TEXT_RUN)
            return true;
    }
    return false;
}

static bool reads_as_text(struct bytes sealed, const struct derived *key)
{
    uint8_t sample[SAMPLE] = { 0 };
    size_t len = sealed.len - NONCE < SAMPLE ? sealed.len - NONCE : SAMPLE;

    memcpy(sample, sealed.ptr + NONCE, len);
    crypto_stream_xchacha20_xor_ic(sample, sample, SAMPLE, sealed.ptr, 1, key->bytes);
    return has_text(sample, len);
}

static void write_plain(struct bytes sealed, const struct derived *key)
{
    size_t len = sealed.len - NONCE;
    uint8_t *plain = malloc(len);

    if (!plain)
        errx(2, "out of memory");
    crypto_stream_xchacha20_xor_ic(plain, sealed.ptr + NONCE, len, sealed.ptr, 1, key->bytes);
    if (fwrite(plain, 1, len, stdout) != len)
        err(2, "output");
    free(plain);
}

/* What the slot that it names gives is written out, whatever it looks like. */
static bool try_named_key(struct bytes sealed, size_t own)
{
    bool opened = false;

    for (size_t i = 0; i < key_count; i++) {
        if (!keys[i].with)
            continue;
        write_plain(sealed, &keys[i].with[own]);
        opened |= reads_as_text(sealed, &keys[i].with[own]);
    }
    return opened;
}

static void try_as_own(struct bytes sealed, const struct key *owner)
{
    for (size_t i = 0; i < key_count; i++)
        if (reads_as_text(sealed, &owner->with[i]))
            write_plain(sealed, &owner->with[i]);
}

static void try_as_owner(struct bytes sealed, const struct key *own)
{
    for (size_t i = 0; i < key_count; i++) {
        struct derived key = derive(&keys[i], own);

        if (reads_as_text(sealed, &key))
            write_plain(sealed, &key);
    }
}

static void try_keys(struct bytes sealed, const uint8_t *head)
{
    uint32_t named = number_at(head + 8, 4);

    for (size_t i = 0; i < key_count; i++)
        if (keys[i].slot == named && try_named_key(sealed, i))
            return;
    /* Trying every slot is slow, and nearly all heads with such a checksum are not heads at all. */
    if (count_zeros(head + 12, 4) > 1 || seen_before(sealed))
        return;
    for (size_t i = 0; i < key_count; i++) {
        if (keys[i].with)
            try_as_own(sealed, &keys[i]);
        if (keys[i].slot == named)
            try_as_owner(sealed, &keys[i]);
    }
}

/* A record ends within its page, unless it opens a run of pages, whose head gives their number. */
static struct bytes extent_of(struct bytes file, size_t at)
{
    size_t pages = at % PAGE == PAGE_HEAD ? number_at(file.ptr + at - 4, 4) : 1;
    size_t end = at - at % PAGE + (pages ? pages : 1) * PAGE, start = at + RECORD_HEAD;

    end = end < file.len ? end : file.len;
    return (struct bytes){ file.ptr + start, end > start ? end - start : 0 };
}

static void find_records(struct bytes file)
{
    for (size_t at = 0; at + RECORD_HEAD + NONCE <= file.len; at++) {
        const uint8_t *head = file.ptr + at;

        if (looks_like_record(head) && extent_of(file, at).len > NONCE)
            try_keys(extent_of(file, at), head);
    }
}

int main(int argc, char **argv)
{
    uint8_t masters[64][32];
    size_t size = 0;

    if (argc < 3 || sodium_init() < 0 ||
        sodium_hex2bin(*masters, sizeof masters, argv[1], strlen(argv[1]), NULL, &size, NULL))
        errx(2, "usage: carve MASTER_KEYS_IN_HEX FILE...");
    for (int i = 2; i < argc; i++)
        for (size_t k = 0; k < size / 32 && is_key_file(map_file(argv[i])); k++)
            find_keys(map_file(argv[i]), masters[k]);
    for (int i = 2; i < argc; i++)
        find_owners(map_file(argv[i]));
    for (int i = 2; i < argc; i++)
        find_records(map_file(argv[i]));
    return fflush(stdout) != 0;
}
