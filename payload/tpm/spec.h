/* Constants of the TCG's TPM 2.0 Library, Part 2 (Structures), under the names that it gives. */
#pragma once

/* TPM_ALG_ID and TPM_ECC_CURVE */
#define TPM_ALG_RSA       0x0001
#define TPM_ALG_HMAC      0x0005
#define TPM_ALG_AES       0x0006
#define TPM_ALG_KEYEDHASH 0x0008
#define TPM_ALG_SHA256    0x000b
#define TPM_ALG_NULL      0x0010
#define TPM_ALG_ECDSA     0x0018
#define TPM_ALG_ECC       0x0023
#define TPM_ALG_CFB       0x0043
#define TPM_ECC_NIST_P256 0x0003

/* TPM_CC */
#define TPM_CC_EvictControl       0x120
#define TPM_CC_NV_UndefineSpace   0x122
#define TPM_CC_NV_DefineSpace     0x12a
#define TPM_CC_CreatePrimary      0x131
#define TPM_CC_NV_Increment       0x134
#define TPM_CC_NV_Write           0x137
#define TPM_CC_Shutdown           0x145
#define TPM_CC_ActivateCredential 0x147
#define TPM_CC_NV_Read            0x14e
#define TPM_CC_PolicySecret       0x151
#define TPM_CC_HMAC               0x155
#define TPM_CC_Quote              0x158
#define TPM_CC_PolicySigned       0x160
#define TPM_CC_FlushContext       0x165
#define TPM_CC_LoadExternal       0x167
#define TPM_CC_NV_ReadPublic      0x169
#define TPM_CC_PolicyOR           0x171
#define TPM_CC_ReadPublic         0x173
#define TPM_CC_StartAuthSession   0x176
#define TPM_CC_GetRandom          0x17b
#define TPM_CC_PCR_Read           0x17e
#define TPM_CC_PolicyPCR          0x17f
#define TPM_CC_PCR_Extend         0x182

/* TPM_RC. A format-one code also carries the number of the handle, session or parameter. */
#define TPM_RC_SUCCESS        0x000
#define TPM_RC_FMT1           0x080
#define TPM_RC_FMT1_MASK      0x0bf
#define TPM_RC_HANDLE         0x08b
#define TPM_RC_AUTH_FAIL      0x08e
#define TPM_RC_POLICY_FAIL    0x09d
#define TPM_RC_BAD_AUTH       0x0a2
#define TPM_RC_NV_SPACE       0x14b
#define TPM_RC_YIELDED        0x908
#define TPM_RC_TESTING        0x90a
#define TPM_RC_NV_RATE        0x920
#define TPM_RC_RETRY          0x922
#define TPM_RC_NV_UNAVAILABLE 0x923

/* TPM_ST, TPM_SU and TPM_SE */
#define TPM_ST_NO_SESSIONS 0x8001
#define TPM_ST_SESSIONS    0x8002
#define TPM_SU_STATE       0x0001
#define TPM_SE_HMAC        0x00
#define TPM_SE_POLICY      0x01

/* TPM_RH */
#define TPM_RH_OWNER       0x40000001
#define TPM_RH_NULL        0x40000007
#define TPM_RS_PW          0x40000009
#define TPM_RH_ENDORSEMENT 0x4000000b

/* TPMA_SESSION */
#define TPMA_SESSION_CONTINUE 0x01
#define TPMA_SESSION_DECRYPT  0x20
#define TPMA_SESSION_ENCRYPT  0x40

/* TPMA_OBJECT */
#define TPMA_OBJECT_FIXEDTPM            0x00000002
#define TPMA_OBJECT_FIXEDPARENT         0x00000010
#define TPMA_OBJECT_SENSITIVEDATAORIGIN 0x00000020
#define TPMA_OBJECT_USERWITHAUTH        0x00000040
#define TPMA_OBJECT_ADMINWITHPOLICY     0x00000080
#define TPMA_OBJECT_NODA                0x00000400
#define TPMA_OBJECT_RESTRICTED          0x00010000
#define TPMA_OBJECT_DECRYPT             0x00020000
#define TPMA_OBJECT_SIGN                0x00040000

/* TPMA_NV */
#define TPMA_NV_AUTHWRITE   0x00000004
#define TPMA_NV_POLICYWRITE 0x00000008
#define TPMA_NV_COUNTER     0x00000010
#define TPMA_NV_AUTHREAD    0x00040000
#define TPMA_NV_POLICYREAD  0x00080000
#define TPMA_NV_NO_DA       0x02000000
#define TPMA_NV_WRITTEN     0x20000000
