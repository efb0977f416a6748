/* The boot sector, and the ways into and out of kernel.c. Everything runs in ring 0. */
        .section .boot, "ax"
        .code16
        .globl boot
boot:   cli
        xor %ax, %ax
        mov %ax, %ds
        mov %ax, %ss
        mov $0x7c00, %sp
        mov $rest, %si          /* the BIOS reads the rest of the kernel */
        mov $0x42, %ah
        int $0x13
        mov $2, %al             /* address line 20 */
        out %al, $0x92

        xor %eax, %eax          /* page tables at 0x1000 that map the first 16 MiB to themselves */
        mov %ax, %es
        mov $0x1000, %di
        mov $0xc00, %cx
        rep stosl
        movl $0x2003, 0x1000
        movl $0x3003, 0x2000
        mov $0x3000, %di
        mov $0x83, %eax
1:      mov %eax, (%di)
        add $8, %di
        add $0x200000, %eax
        cmp $0x3040, %di
        jne 1b
        mov $0x1000, %eax
        mov %eax, %cr3

        mov $0x40620, %eax      /* OSXSAVE, OSXMMEXCPT, OSFXSR, PAE */
        mov %eax, %cr4
        mov $0xc0000080, %ecx   /* EFER: no-execute pages, long mode, syscall */
        mov $0x901, %eax
        xor %edx, %edx
        wrmsr
        lgdt segments
        mov $0x80010033, %eax   /* paging, write protection, the FPU, protected mode */
        mov %eax, %cr0
        ljmp $8, $long_mode

        .code64
long_mode:
        mov $0x80000, %rsp
        xor %ecx, %ecx          /* XCR0: x87, SSE, AVX and the three parts of AVX-512 */
        mov $0xe7, %eax
        xsetbv
        fninit
        jmp kernel_main

rest:   .word 16, 63, 0x7e00, 0 /* size of this request, sectors, offset, segment */
        .quad 1
descriptors:
        .quad 0, 0x00209a0000000000, 0x0000920000000000
segments:
        .word 23
        .long descriptors
        .org 510
        .word 0xaa55

        .text
        .globl on_system_call, on_exception
on_system_call:
        mov %rsp, user_stack
        mov $0x80000, %rsp
        .irp register, rcx, r11, r9, r8, r10, rdx, rsi, rdi
        push %\register
        .endr
        mov %rax, %rdi
        mov %rsp, %rsi
        call system_call
        .irp register, rdi, rsi, rdx, r10, r8, r9
        pop %\register
        .endr
        popf
        pop %rcx
        mov user_stack, %rsp
        jmp *%rcx

/* Eight bytes for each vector. */
        .balign 8
on_exception:
        .set vector, 0
        .rept 32
        .balign 8
        push $vector
        jmp 1f
        .set vector, vector + 1
        .endr
1:      mov %rsp, %rdi
        mov %cr2, %rsi
        mov $0x80000, %rsp
        jmp exception

        .data
user_stack:
        .quad 0
        .section .note.GNU-stack, ""
