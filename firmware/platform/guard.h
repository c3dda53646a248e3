/* SKINIT's guard, which hides the launched block from every device, and from the IOMMU too. */
#pragma once
#include <stdbool.h>

/* True if the chipset is one whose guard we know how to lift. Ask only a CPU that has SKINIT. */
bool guard_is_known(void);

/* If the chipset's register is out of reach, the guard just stays. */
void guard_lift(void);
