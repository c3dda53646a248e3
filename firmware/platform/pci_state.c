#include "firmware/platform/pci_state.h"

#include "firmware/cpu/x86.h"
#include "firmware/lib/string.h"
#include "firmware/platform/clock.h"
#include "firmware/platform/pci.h"

#define CLASS_XHCI 0x0c0330 /* xHCI 5.2.2 */

/* PCI Local Bus 3.0, 6.2.5.1. */

/* PCI-to-PCI Bridge 1.2, 3.2. */
#define HEADER_BRIDGE          1
#define BRIDGE_BUSES           0x18
#define BRIDGE_WINDOWS         0x20
#define SECONDARY_BUS(buses)   ((buses) >> 8 & 0xff)
#define SUBORDINATE_BUS(buses) ((buses) >> 16 & 0xff)

/* PCI Power Management 1.2, 3.2.4 and 5.6.1. */
#define CAPABILITY_POWER  0x01
#define POWER_CONTROL     4
#define POWER_STATE       0x0003
#define POWER_WAKE_STATUS 0x8000 /* writing 1 would clear it, and hide what woke the machine */
#define POWER_D0          0
#define POWER_CHANGE_US   10000

/* PCI Express 3.0, 7.8.2. */
#define CAPABILITY_EXPRESS  0x10
#define EXPRESS_FLAGS       2
#define EXPRESS_TYPE(flags) ((flags) >> 4 & 0xf)
#define EXPRESS_TO_PCI      7

#define NO_VENDOR        0xffff
#define READY_TIMEOUT_MS 1000 /* after a reset: PCI Express 3.0, 6.6.1 */
#define BRIDGES_EXAMINED 64

static bool is_bridge(uint16_t function)
{
    return (pci_read8(function, PCI_HEADER_TYPE) & ~PCI_HEADER_MULTI) == HEADER_BRIDGE;
}

static bool is_xhci(uint16_t function)
{
    return pci_read32(function, PCI_CLASS) >> 8 == CLASS_XHCI;
}

/* Returns the power state that the function was in. */
static unsigned set_power(uint16_t function, unsigned state)
{
    uint8_t capability = pci_find_capability(function, CAPABILITY_POWER);
    if (!capability)
        return POWER_D0;

    uint16_t control = pci_read16(function, capability + POWER_CONTROL);
    if ((control & POWER_STATE) != state) {
        pci_write16(function, capability + POWER_CONTROL,
                    (control & ~(POWER_STATE | POWER_WAKE_STATUS)) | state);
        clock_delay_us(POWER_CHANGE_US);
    }
    return control & POWER_STATE;
}

/* Returns the power state that the bridge was in. Leaving D3 may reset it, so that comes first. */
static unsigned program_bridge(const struct pci_saved_bridge *bridge)
{
    unsigned power = set_power(bridge->address, POWER_D0);

    pci_write32(bridge->address, BRIDGE_BUSES, bridge->buses);
    for (unsigned i = 0; i < ARRAY_SIZE(bridge->windows); i++)
        pci_write32(bridge->address, BRIDGE_WINDOWS + 4 * i, bridge->windows[i]);
    return power;
}

static struct pci_saved_bridge read_bridge(uint16_t function)
{
    struct pci_saved_bridge bridge = {.address = function,
                                      .buses = pci_read32(function, BRIDGE_BUSES)};

    for (unsigned i = 0; i < ARRAY_SIZE(bridge.windows); i++)
        bridge.windows[i] = pci_read32(function, BRIDGE_WINDOWS + 4 * i);
    return bridge;
}

/* Has size 0 unless the controller's registers were given an address. */
static struct pci_saved_controller read_controller(uint16_t function)
{
    struct pci_saved_controller controller = {.address = function, .requester = function};
    uint32_t low = pci_read32(function, PCI_BAR0);

    controller.base = pci_bar_address(function, 0);
    if ((low & PCI_BAR_IO) || !controller.base)
        return controller;

    uint16_t command = pci_read16(function, PCI_COMMAND);
    pci_write16(function, PCI_COMMAND, command & ~PCI_COMMAND_MEMORY);
    pci_write32(function, PCI_BAR0, UINT32_MAX);
    controller.size = -(pci_read32(function, PCI_BAR0) & ~PCI_BAR_FLAGS);
    pci_write32(function, PCI_BAR0, low);
    pci_write16(function, PCI_COMMAND, command);
    return controller;
}

static bool leads_to(const struct pci_saved_bridge *bridge, uint16_t function)
{
    unsigned bus = function >> 8;
    return bus > bridge->address >> 8 && bus >= SECONDARY_BUS(bridge->buses) &&
           bus <= SUBORDINATE_BUS(bridge->buses) && SECONDARY_BUS(bridge->buses) != 0;
}

/* Conventional PCI has no requester IDs, so a bridge from it sends requests under its own. */
static uint16_t requester_above(const struct pci_saved_bridge *bridge, uint16_t requester)
{
    uint8_t express = pci_find_capability(bridge->address, CAPABILITY_EXPRESS);

    if (!express)
        return bridge->address;
    if (EXPRESS_TYPE(pci_read16(bridge->address, express + EXPRESS_FLAGS)) == EXPRESS_TO_PCI)
        return SECONDARY_BUS(bridge->buses) << 8;
    return requester;
}

/* Every bridge seen so far. Bus numbers grow away from the root, so parents come first. */
struct survey {
    struct pci_saved_bridge bridges[BRIDGES_EXAMINED];
    uint8_t power[BRIDGES_EXAMINED];
    unsigned count;
    uint64_t needed; /* a bit for each */
};

static void add_controller(struct pci_state *state, struct survey *survey, uint16_t function)
{
    struct pci_saved_controller controller = read_controller(function);
    uint64_t needed = survey->needed;
    unsigned bridges = state->bridge_count;

    for (unsigned i = survey->count; i--;) {
        if (leads_to(&survey->bridges[i], function)) {
            controller.requester = requester_above(&survey->bridges[i], controller.requester);
            bridges += !(needed >> i & 1);
            needed |= 1ull << i;
        }
    }
    if (controller.size && bridges <= PCI_STATE_BRIDGES) {
        state->controllers[state->controller_count++] = controller;
        state->bridge_count = bridges;
        survey->needed = needed;
    }
}

void pci_state_save(struct pci_state *state)
{
    struct survey survey = {0};

    memset(state, 0, sizeof *state);
    for (int function = pci_next(PCI_NONE); function != PCI_NONE; function = pci_next(function)) {
        if (is_bridge(function)) {
            if (survey.count == BRIDGES_EXAMINED)
                break;
            /* A suspended bridge hides what is behind it. */
            survey.bridges[survey.count] = read_bridge(function);
            survey.power[survey.count] = program_bridge(&survey.bridges[survey.count]);
            survey.count++;
        } else if (is_xhci(function) && state->controller_count < PCI_STATE_CONTROLLERS) {
            add_controller(state, &survey, function);
        }
    }
    for (unsigned i = 0, kept = 0; i < survey.count; i++)
        if (survey.needed >> i & 1)
            state->bridges[kept++] = survey.bridges[i];
    for (unsigned i = survey.count; i--;)
        set_power(survey.bridges[i].address, survey.power[i]);
}

/* A function behind a bridge answers only once its link has come up again. */
static bool is_ready(uint16_t function)
{
    return CLOCK_WAIT(pci_read16(function, PCI_VENDOR) != NO_VENDOR, READY_TIMEOUT_MS);
}

void pci_state_restore(const struct pci_state *state)
{
    for (unsigned i = 0; i < state->bridge_count && i < PCI_STATE_BRIDGES; i++) {
        const struct pci_saved_bridge *bridge = &state->bridges[i];
        /* Another kind of device may have taken the bridge's place during the sleep. */
        if (!is_ready(bridge->address) || !is_bridge(bridge->address))
            continue;
        program_bridge(bridge);
        pci_write16(bridge->address, PCI_COMMAND, PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER);
    }
    for (unsigned i = 0; i < state->controller_count && i < PCI_STATE_CONTROLLERS; i++) {
        const struct pci_saved_controller *controller = &state->controllers[i];
        if (!is_ready(controller->address) || !is_xhci(controller->address))
            continue;
        set_power(controller->address, POWER_D0);
        pci_write16(controller->address, PCI_COMMAND, 0);
        pci_write32(controller->address, PCI_BAR0, (uint32_t)controller->base);
        if (pci_read32(controller->address, PCI_BAR0) & PCI_BAR_WIDE)
            pci_write32(controller->address, PCI_BAR0 + 4, controller->base >> 32);
        pci_write16(controller->address, PCI_COMMAND, PCI_COMMAND_MEMORY);
    }
}
