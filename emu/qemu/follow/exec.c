/* Keeps what a single program executes under the engine. QEMU alone would run it natively. */
#include "program.h"

#include "elf.h"

/* Linux's limits: BINPRM_BUF_SIZE, and the depth in exec_binprm(). */
#define HEAD_SIZE 256
#define MAX_DEPTH 5

static bool is_ours(const char *head)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)head;

    return header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_machine == EM_X86_64;
}

static bool read_head(const char *path, char *head)
{
    int file = access(path, X_OK) ? -1 : open(path, O_RDONLY | O_NONBLOCK);

    memset(head, 0, HEAD_SIZE + 1);
    if (file < 0)
        return false;
    ssize_t size = read(file, head, HEAD_SIZE);
    close(file);
    return size > 0;
}

/* Puts a script's interpreter, and its one argument, before the script. */
static void interpret(GPtrArray *words, char *line)
{
    line[strcspn(line, "\n")] = 0;
    char **parts = g_strsplit_set(g_strstrip(line), " \t", 2);
    if (parts[0] && parts[1])
        g_ptr_array_insert(words, 0, g_strdup(g_strstrip(parts[1])));
    g_ptr_array_insert(words, 0, g_strdup(parts[0] ?: ""));
    g_strfreev(parts);
}

char **follow_command(int folder, const char *path, char **arguments)
{
    char head[HEAD_SIZE + 1] QEMU_ALIGNED(8);

    if (!follow_shared)
        return NULL;
    g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);
    if (*path == '/' || folder == AT_FDCWD) {
        g_ptr_array_add(words, g_strdup(path));
    } else {
        /* A copy of the descriptor, since this one may close at the exec. */
        g_ptr_array_add(
            words, g_strdup_printf("/proc/self/fd/%d%s%s", dup(folder), *path ? "/" : "", path));
    }
    for (int i = 1; arguments[0] && arguments[i]; i++)
        g_ptr_array_add(words, g_strdup(arguments[i]));

    for (int depth = 0; depth <= MAX_DEPTH && read_head(words->pdata[0], head); depth++) {
        if (g_str_has_prefix(head, "#!")) {
            interpret(words, head + 2);
            continue;
        }
        if (memcmp(head, ELFMAG, SELFMAG))
            break;
        if (!is_ours(head)) {
            qatomic_inc(&follow_shared->escaped);
            break;
        }
        const char *name = depth ? words->pdata[0] : arguments[0] ?: "";
        const char *first[] = {"qemu-x86_64", "-follow", follow_path, "-0", name, "--"};
        for (int i = 0; i < ARRAY_SIZE(first); i++)
            g_ptr_array_insert(words, i, g_strdup(first[i]));
        g_ptr_array_add(words, NULL);
        return (char **)g_ptr_array_free(g_steal_pointer(&words), false);
    }
    return NULL;
}
