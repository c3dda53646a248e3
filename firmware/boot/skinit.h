/* The secure launch (APM 15.27). The linker script defines the symbols that skinit.S uses. */
#pragma once
#include <stdbool.h>

/*
 * Fills WAKE_STUB_PAGE with code that lights the screen, and then launches `launch_block`. With a
 * video BIOS that is in text mode, and without one in the mode of drivers/framebuffer.h.
 */
void wake_stub_install(bool video_bios);

/*
 * The payload provides this. It runs in long mode inside the guarded block, with the block's
 * variables zeroed and every interrupt held off. All other memory is still open to devices.
 */
_Noreturn void skinit_main(void);
