#include "daemon/config_parts.h"

#define ROW(key, read, member, ...) SETTING(key, read, struct intent, member, __VA_ARGS__)

static const struct setting intent_rows[] = {
    ROW("instructions_file", read_file, instructions, NULL),
    ROW("corpora", read_names, corpora, NULL),
    ROW("recall_tokens", read_ceiling, recall, NULL),
    ROW("documents_tokens", read_ceiling, documents, NULL),
    { 0 },
};

err config_read_intents(struct config *config, struct settings *settings)
{
    struct ini *ini = &config->ini;
    struct ini_section **sections;
    size_t count;

    TRY(ini_sections(ini, STR("intent."), &sections, &count));
    NEED(settings->intents = arena_alloc(ini->values, count, sizeof *settings->intents));
    settings->intent_count = count;
    for (size_t i = 0; i < count; i++) {
        TRY(config_section_name(ini, sections[i], &settings->intents[i].name));
        TRY(ini_apply(ini, sections[i], NULL, intent_rows, &settings->intents[i]));
    }
    return OK;
}
