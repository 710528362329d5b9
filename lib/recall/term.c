#include "lib/recall/term.h"

#include <math.h>

enum { PREFIX_LETTERS = 5 };

term term_of_word(const struct vectors *vectors, const struct word *word)
{
    term known = word->kind == WORD_PLAIN ? lexicon_find(vectors, word->stem) : 0;

    return known ? known : term_hashed(TERM_WORD, word->stem);
}

term term_of_prefix(const struct word *word)
{
    size_t len = 0, letters = 0;

    if (word->kind != WORD_PLAIN)
        return 0;
    for (; len < word->text.len && letters < PREFIX_LETTERS; letters++)
        for (len++; len < word->text.len && (word->text.ptr[len] & 0xc0) == 0x80;)
            len++;
    if (letters < PREFIX_LETTERS)
        return 0;
    return term_hashed(TERM_PREFIX, hash_str(0, str_slice(word->text, 0, len)));
}

/* By Zipf's law, a word's information is the logarithm of its rank. */
float term_rarity(term key, enum word_kind kind)
{
    if (term_is_known(key))
        return logf(1 + (float)key / 8) / 7.5f;
    return kind == WORD_CHARACTER ? 0.5f : 1;
}
