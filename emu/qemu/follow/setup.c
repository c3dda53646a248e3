/* Opens the shared file, and switches the engine on at the first mark. */
#include "engine.h"

#include "qemu/error-report.h"

QEMU_BUILD_BUG_ON(sizeof(struct follow_cpu) > sizeof_field(X86CPU, follow));
QEMU_BUILD_BUG_ON(sizeof(struct area) > AREA_HEADER);

static const uint32_t never;
const uint32_t *follow_active = &never;
struct shared *follow_shared;
struct cells follow_cells;

void follow_open(const char *path)
{
    int file = open(path, O_RDWR);
    off_t size = file < 0 ? 0 : lseek(file, 0, SEEK_END);
    void *mapped = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (mapped == MAP_FAILED || size < sizeof(struct shared)) {
        error_report("-follow: cannot map %s", path);
        exit(EXIT_FAILURE);
    }
    close(file);
    follow_shared = mapped;
    follow_active = &follow_shared->active;
    follow_shared->registers_at = offsetof(CPUX86State, regs);
    follow_shared->vectors_at = offsetof(CPUX86State, xmm_regs);
    follow_shared->floats_at = offsetof(CPUX86State, fpregs);
    follow_shared->marks_at = MARKS;

    uint64_t count = follow_shared->cells, pages = count / PAGE;
    uint8_t *area = follow_map_area(path, mapped + ROUND_UP(sizeof(struct shared), PAGE),
                                    AREA_HEADER + 5 * pages + 5 * count);
    follow_cells = (struct cells){
        .area = (struct area *)area,
        .page_list = (uint32_t *)(area + AREA_HEADER),
        .page_flags = area + AREA_HEADER + 4 * pages,
        .marks = area + AREA_HEADER + 5 * pages,
        .writers = (uint32_t *)(area + AREA_HEADER + 5 * pages + count),
        .count = count,
    };
}

/* Each CPU leaves its chain of plain blocks, and then finds only blocks with CF_FOLLOW. */
void follow_activate(void)
{
    static bool done; /* in this process */
    CPUState *cpu;

    if (qatomic_read(&done))
        return;
    qatomic_set_mb(&follow_shared->active, 1);
    WITH_RCU_READ_LOCK_GUARD()
    {
        CPU_FOREACH(cpu)
        qatomic_set(&cpu->neg.icount_decr.u16.high, -1);
    }
    qatomic_set(&done, true);
}

uint64_t *follow_unruled_counter(const char *name)
{
    uint64_t key = g_str_hash(name);
    int i = 0;

    for (; i < MAX_UNRULED - 1; i++) {
        uint64_t held = qatomic_cmpxchg(&follow_shared->unruled[i].key, 0, key);
        if (held == 0 || held == key)
            break;
    }
    g_strlcpy(follow_shared->unruled[i].name, name, sizeof(follow_shared->unruled[i].name));
    return &follow_shared->unruled[i].count;
}

void follow_reset(CPUState *cpu, bool keep_vectors)
{
    CPUX86State *marks = &state_of(cpu_env(cpu))->marks;

    if (!following())
        return;
    if (!keep_vectors) {
        memset(marks, 0, sizeof(struct follow_cpu));
        return;
    }
    memset(marks, 0, offsetof(CPUX86State, start_init_save));
    memset(marks->dr, 0, sizeof(marks->dr));
}
