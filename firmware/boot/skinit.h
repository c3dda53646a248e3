/* The secure launch (APM 15.27). The linker script defines the symbols that skinit.S uses. */
#pragma once

/* Fills WAKE_STUB_PAGE with code that sets text mode, and then launches `launch_block`. */
void wake_stub_install(void);

/*
 * The payload provides this. It runs in long mode inside the guarded block, with the block's
 * variables zeroed and every interrupt held off. All other memory is still open to devices.
 */
_Noreturn void skinit_main(void);
