/* arm and disarm. */
#include <stdio.h>
#include <string.h>

#include "payload/hypnoguard/tool/chip.h"
#include "payload/hypnoguard/tool/commands.h"
#include "payload/hypnoguard/tool/cpu.h"
#include "payload/hypnoguard/tool/fail.h"
#include "payload/hypnoguard/tool/image.h"
#include "payload/hypnoguard/tool/module.h"
#include "payload/hypnoguard/tool/slot.h"

bool arming;

void require_launch(const struct options *options)
{
    uint8_t value[TPM_DIGEST_SIZE];
    if (!cpu_has_skinit())
        fail(BROKEN, "this CPU has no dynamic launch (SKINIT), so nothing could unlock it");
    open_chip(options->tpm);
    must(tpm_pcr_read(&chip.tpm, HG_LAUNCH_PCR, value));
}

static bool fits(struct image *image, const struct record *record)
{
    uint8_t launch_value[TPM_DIGEST_SIZE];
    measure_image(image, &record->enrolment, launch_value);
    return tpm_same_digest(launch_value, record->launch_value);
}

bool payload_matches(const char *path, const struct record *record)
{
    return fits(load_image(path), record);
}

/* An upgrade must not end the protection, and only the owner can enrol the payload that it brought.
 */
static struct image *enrolled_image(const char *path, const struct record *record)
{
    struct image *image = load_image(path);
    if (fits(image, record))
        return image;
    if (path != default_image || !(image = load_enrolled_image(record)) || !fits(image, record))
        fail(BAD_INPUT, "the enrolment is for another payload; run hypnoguard re-enrol");
    puts("Keeping the enrolled payload. To move to the installed one, run hypnoguard re-enrol.");
    return image;
}

void begin_arming(void)
{
    arming = true;
    module_block("arming did not finish");
}

void arm(const struct options *options, const struct record *record,
         const struct hg_settings *settings)
{
    struct hg_vault_status status;
    struct image *image = enrolled_image(options->image, record);
    require_launch(options);
    enum key_state key = inspect_slot(record, &status);
    if (key == KEY_LOST)
        fail(BROKEN, "the TPM does not hold this enrolment; run hypnoguard re-enrol");
    if (key == KEY_DELETED)
        fail(BROKEN, "the key has been deleted; run hypnoguard re-enrol");

    /* An interrupted change may have left a second vault, which a deletion would not reach. */
    clear_slot(!record->slot);

    struct hg_arm request = {
        .image = (uintptr_t)image->bytes, .image_size = image->size, .settings = *settings};
    memcpy(request.sealing_key, record->sealing_key, HG_SEALING_KEY_SIZE);
    module_arm(&request);
    arming = false;
    printf("Armed: %s over %s. Tries left: %d.\n", cipher_name(settings->cipher),
           scope_name(settings->scope), status.threshold - status.failures);
}

void command_arm(const struct options *options)
{
    struct record record;
    open_store(options->directory, false);
    require_record(&record);
    arm(options, &record, &options->settings);
}

void command_disarm(const struct options *options)
{
    (void)options;
    module_disarm();
    puts("Disarmed: sleep is not protected.");
}
