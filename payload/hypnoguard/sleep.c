/* Going to sleep: first everything that can fail, while Linux can still carry on; then sealing. */
#include "firmware/boot/long_mode.h"
#include "firmware/boot/real_mode.h"
#include "firmware/boot/skinit.h"
#include "firmware/drivers/framebuffer.h"
#include "firmware/drivers/tpm_port.h"
#include "firmware/lib/string.h"
#include "firmware/platform/acpi.h"
#include "firmware/platform/clock.h"
#include "firmware/platform/guard.h"
#include "firmware/platform/iommu.h"
#include "firmware/platform/physical.h"
#include "payload/hypnoguard/image.h"
#include "payload/hypnoguard/plan.h"
#include "payload/hypnoguard/ram.h"
#include "payload/hypnoguard/report.h"
#include "payload/hypnoguard/tables.h"
#include "payload/tpm/crypt.h"

#define OS_LOCALITY      0
#define SLEEP_TIMEOUT_US 5000000

static _Alignas(16) uint8_t stack[HG_STACK_SIZE];

/* What hg_prepare leaves for hg_sleep. */
static struct {
    const struct cipher *cipher;
    struct hg_sleep_keys keys;
    uint8_t sealing_key[HG_SEALING_KEY_SIZE];
    struct acpi_sleep acpi;
    bool video_bios;
    size_t video_count;
    struct e820_range video[HG_MOST_VIDEO_RANGES];
} prepared;

static const char *check_machine(const struct hg_request *request)
{
    if (!(cpuid(CPUID_EXT_FEATURES).ecx & CPUID_EXT_ECX_SKINIT))
        return "the processor has no SKINIT";
    prepared.cipher = cipher_select(request->cipher);
    if (!prepared.cipher)
        return "the processor has no AES instructions";
    if (!cipher_self_test(prepared.cipher))
        return "the cipher failed its known-answer test";
    if (!iommu_present())
        return "there is no IOMMU to shield the wake, or one that the payload cannot use";
    if (!guard_is_known())
        return "the chipset has no known register to lift SKINIT's guard";
    hg_header.acpi_pointer = request->acpi_pointer ?: acpi_search_bios();
    if (!acpi_find_sleep(hg_header.acpi_pointer, &prepared.acpi))
        return "ACPI's tables do not say how to sleep";
    return NULL;
}

static const char *describe_machine(const struct hg_request *request)
{
    hg_header.cipher = request->cipher;
    hg_header.waking_vector = prepared.acpi.facs->waking_vector;
    if (!hg_digest_acpi(hg_header.acpi_pointer, hg_header.acpi_digest))
        return "one of ACPI's tables cannot be authenticated";
    pci_state_save(&hg_header.pci);
    for (uint32_t i = 0; i < hg_header.pci.controller_count; i++)
        if (hg_header.pci.controllers[i].requester >> 8 >= IOMMU_BUSES)
            return "a USB controller lies on a PCI bus that the payload cannot admit";

    prepared.video_bios = !request->font;
    if (request->font)
        memcpy((void *)WAKE_FONT, request->font, FRAMEBUFFER_FONT_SIZE);
    prepared.video_count = request->video_count;
    for (size_t i = 0; i < request->video_count; i++) {
        prepared.video[i] = request->video[i];
        if (!physical(request->video[i].base, request->video[i].size))
            return "video memory is out of the payload's reach";
    }

    const char *refusal = hg_plan(&hg_header, request);
    if (!refusal && !hg_header_is_safe(&hg_header))
        return "the wake would not accept this machine's layout";
    return refusal;
}

static const char *make_keys(const struct hg_request *request)
{
    uint8_t loader_digest[HG_DIGEST_SIZE];

    if (!tpm_port_open(OS_LOCALITY))
        return "there is no TPM";
    if (!tpm_port_has_localities()) {
        tpm_port_close();
        return "the TPM has only locality 0, so it cannot take part in a launch";
    }
    tpm_hash(&hg_image, hg_image.measured_size, loader_digest);
    const char *refusal = hg_make_sleep_keys(&hg_enrolled, loader_digest, &prepared.keys);
    tpm_port_close();

    hg_header.sleep_count = prepared.keys.sleep_count;
    memcpy(hg_header.wrapped_key, prepared.keys.wrapped_key, HG_WRAPPED_KEY_SIZE);
    memcpy(prepared.sealing_key, request->sealing_key, HG_SEALING_KEY_SIZE);
    return refusal;
}

static uintptr_t prepare(void *request)
{
    if (!hg_body_is_genuine())
        return (uintptr_t) "the payload in RAM is damaged";
    memset(&hg_header, 0, sizeof(hg_header));
    return (uintptr_t)(check_machine(request) ?: describe_machine(request) ?: make_keys(request));
}

const char *hg_prepare(const struct hg_request *request)
{
    const char *refusal =
        (const char *)call_on_stack(prepare, (void *)request, stack + sizeof(stack));

    if (refusal)
        hg_abandon();
    return refusal;
}

void hg_abandon(void)
{
    hg_wipe_scratch();
}

static uintptr_t seal(void *unused)
{
    (void)unused;
    for (size_t i = 0; i < prepared.video_count; i++)
        memset((void *)prepared.video[i].base, 0, prepared.video[i].size);
    unsigned cores = hg_ram_seal(&hg_header, prepared.cipher, prepared.keys.session_key);
    hg_header_sign(&hg_header, prepared.sealing_key);
    hg_report("sealed", &hg_header, prepared.cipher, cores);
    return 0;
}

/* hg_sleep calls this on the measured block's stack, which never holds a secret. */
_Noreturn void hg_seal_and_sleep(uint32_t pm1a_value, uint32_t pm1b_value)
{
    const struct acpi_sleep acpi = prepared.acpi;

    call_on_stack(seal, NULL, stack + sizeof(stack));
    wake_stub_install(prepared.video_bios);
    acpi.facs->waking_vector = WAKE_STUB_PAGE;
    acpi.facs->extended_waking_vector = 0;
    hg_wipe_scratch();

    outw(acpi.pm1a_control, pm1a_value);
    if (acpi.pm1b_control)
        outw(acpi.pm1b_control, pm1b_value);

    /* If the chipset does not sleep after all, the owner must still be able to unlock. */
    clock_delay_us(SLEEP_TIMEOUT_US);
    real_mode_jump(WAKE_STUB_PAGE);
}
