#pragma once
#include "payload/hypnoguard/tool/options.h"
#include "payload/hypnoguard/tool/store.h"

void command_enrol(const struct options *options);
void command_passwd(const struct options *options);
void command_re_enrol(const struct options *options);
void command_remove(const struct options *options);
void command_arm(const struct options *options);
void command_disarm(const struct options *options);
void command_status(const struct options *options);
void command_export(const struct options *options);

/* From now until arming succeeds, sleep is blocked, and a failure becomes the reason. */
void begin_arming(void);
extern bool arming;

void arm(const struct options *options, const struct record *record,
         const struct hg_settings *settings);

/* Fails unless the CPU and the TPM can take part in a launch. Opens the TPM. */
void require_launch(const struct options *options);

/* Loads the payload, and says whether the enrolment was made for it. */
bool payload_matches(const char *path, const struct record *record);
