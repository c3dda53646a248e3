# The unlock logic and the TPM layer under it. Both also need libbearssl.a.
UNLOCK_SOURCES := firmware/lib/keymap.c \
	$(addprefix payload/tpm/,marshal.c crypt.c session.c command.c commands.c policy.c) \
	$(addprefix payload/hypnoguard/unlock/,prompt.c vault.c operations.c proof.c sleep_keys.c \
		unlock.c)
