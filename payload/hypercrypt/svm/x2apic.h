/* The local APIC as MSRs (APM 16.11), which can be intercepted one by one. */
#pragma once

#define CPUID_ECX_X2APIC (1 << 21)

#define X2APIC_FIRST         0x800
#define X2APIC_ID            0x802
#define X2APIC_EOI           0x80b
#define X2APIC_ERROR_STATUS  0x828
#define X2APIC_ICR           0x830
#define X2APIC_TIMER         0x832
#define X2APIC_THERMAL       0x833
#define X2APIC_LINT0         0x835
#define X2APIC_LINT1         0x836
#define X2APIC_ERROR         0x837
#define X2APIC_TIMER_INITIAL 0x838
#define X2APIC_TIMER_CURRENT 0x839
#define X2APIC_TIMER_DIVIDE  0x83e
#define X2APIC_LAST          0x83f

#define ICR_VECTOR         0x000ff
#define ICR_MODE           0x00700
#define ICR_FIXED          0x00000
#define ICR_LOWEST         0x00100
#define ICR_NMI            0x00400
#define ICR_EXTERNAL       0x00700
#define ICR_LOGICAL        0x00800
#define ICR_SHORTHAND      0xc0000
#define ICR_SELF           0x40000
#define ICR_ALL            0x80000
#define ICR_DESTINATION_AT 32

/* A local vector has the ICR's first two fields, and these. */
#define LVT_PIN    0x0a000 /* polarity and trigger */
#define LVT_MASKED 0x10000

#define TIMER_VECTOR      0x000ff
#define TIMER_MODE        0x60000 /* 0 is one shot */
#define TIMER_DIVIDE_BY_1 0xb
