/* Just enough of Linux to run one static, single-threaded program on a bare x86-64 machine: its
 * standard streams, and anonymous memory with real protection. The program and its input come from
 * the disk, and its output and status go back there. __main__.py has the same layout. */
#include <stdbool.h>
#include <stdint.h>

enum {
    KERNEL_SECTORS = 64,
    IMAGE = 0x400000,
    STACK = 0x10000000, /* its top, above which are the arguments and the input */
    OUTPUT = 0x14000000,
    HEAP = 0x18000000,
    MEMORY_END = 0x40000000,
};
enum { SECTOR = 512, PAGE = 4096, PAGES = MEMORY_END / PAGE, PAGE_TABLES = 0x100000 };
enum { PRESENT = 1, WRITABLE = 2, MAPPED = 1 << 9 };
#define NO_EXECUTE (1ULL << 63)

/* The sector after the kernel. The program's image and then its arguments and input follow it. */
static struct {
    uint64_t entry, image_size, image_end, arguments_size, input_size;
    uint64_t status, output_size;
    char rest[SECTOR - 7 * sizeof(uint64_t)];
} header;

static uint64_t *const pages = (uint64_t *)PAGE_TABLES;
static uint64_t input_read, program_break;

void kernel_main(void);
int64_t system_call(uint64_t number, const uint64_t *arguments);
void exception(const uint64_t *frame, uint64_t address);
extern char on_system_call[], on_exception[];

static void send(uint16_t port, uint8_t byte) {
    __asm__ volatile("outb %0, %1" : : "a"(byte), "d"(port));
}

static void wait_for_disk(void) {
    enum { STATUS = 0x1f7, BUSY = 0x80 };
    for (uint8_t status = BUSY; status & BUSY;) {
        __asm__ volatile("inb %1, %0" : "=a"(status) : "d"((uint16_t)STATUS));
    }
}

/* Programmed I/O on the first ATA disk. Gives the sector after the last. */
static uint64_t transfer(bool writes, uint64_t sector, uint64_t address, uint64_t size) {
    enum { DATA = 0x1f0, READ = 0x20, WRITE = 0x30, BY_NUMBER = 0xe0 };
    for (uint64_t end = address + size; address < end; sector++) {
        const uint8_t command[] = {
            1, sector, sector >> 8, sector >> 16, BY_NUMBER, writes ? WRITE : READ};
        for (unsigned at = 0; at < sizeof command; at++) {
            send(DATA + 2 + at, command[at]);
        }
        wait_for_disk();
        uint64_t words = SECTOR / 2;
        if (writes) {
            __asm__ volatile("rep outsw" : "+S"(address), "+c"(words) : "d"(DATA) : "memory");
        } else {
            __asm__ volatile("rep insw" : "+D"(address), "+c"(words) : "d"(DATA) : "memory");
        }
        wait_for_disk();
    }
    return sector;
}

static void copy(uint64_t to, uint64_t from, uint64_t size) {
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

static void clear(uint64_t start, uint64_t size) {
    size = (size + 7) / 8;
    __asm__ volatile("rep stosq" : "+D"(start), "+c"(size) : "a"(0) : "memory");
}

static void write_register(uint32_t number, uint64_t value) {
    __asm__ volatile("wrmsr" : : "c"(number), "a"((uint32_t)value), "d"((uint32_t)(value >> 32)));
}

static void reload_pages(void) {
    __asm__ volatile("mov %%cr3, %%rax; mov %%rax, %%cr3" : : : "rax", "memory");
}

static void set_pages(uint64_t start, uint64_t size, uint64_t flags) {
    for (uint64_t at = start; at < start + size; at += PAGE) {
        pages[at / PAGE] = at | flags;
    }
    reload_pages();
}

static void protect(uint64_t start, uint64_t size, uint64_t rights) {
    enum { MAY_WRITE = 2, MAY_EXECUTE = 4 };
    set_pages(start, size,
              MAPPED | (rights ? PRESENT : 0) | (rights & MAY_WRITE ? WRITABLE : 0) |
                  (rights & MAY_EXECUTE ? 0 : NO_EXECUTE));
}

static int64_t map(uint64_t size, uint64_t rights) {
    enum { NO_MEMORY = -12 };
    uint64_t start = HEAP;
    for (uint64_t at = start; at < start + size; at += PAGE) {
        if (at == MEMORY_END) {
            return NO_MEMORY;
        }
        start = pages[at / PAGE] & MAPPED ? at + PAGE : start;
    }
    set_pages(start, size, PRESENT | WRITABLE);
    clear(start, size);
    protect(start, size, rights);
    return (int64_t)start;
}

static int64_t read_input(uint64_t to, uint64_t size) {
    size = size < header.input_size - input_read ? size : header.input_size - input_read;
    copy(to, STACK + header.arguments_size + input_read, size);
    input_read += size;
    return (int64_t)size;
}

static int64_t write_output(uint64_t from, uint64_t size) {
    enum { NO_SPACE = -28 };
    if (header.output_size + size > HEAP - OUTPUT) {
        return NO_SPACE;
    }
    copy(OUTPUT + header.output_size, from, size);
    header.output_size += size;
    return (int64_t)size;
}

static void finish(uint64_t status) {
    enum { POWER = 0x8900 };
    header.status = status;
    uint64_t next = transfer(true, KERNEL_SECTORS, (uint64_t)&header, SECTOR);
    transfer(true, next, OUTPUT, header.output_size);
    for (const char *word = "Shutdown"; *word; word++) {
        send(POWER, *word);
    }
}

int64_t system_call(uint64_t number, const uint64_t *arguments) {
    enum { READ, WRITE, MMAP = 9, MPROTECT, MUNMAP, BRK, ARCH_PRCTL = 158, FUTEX = 202 };
    enum { EXIT_GROUP = 231, UNKNOWN = -38 };
    switch (number) {
    case READ:
        return read_input(arguments[1], arguments[2]);
    case WRITE:
        return write_output(arguments[1], arguments[2]);
    case MMAP:
        return map(arguments[1], arguments[2]);
    case MPROTECT:
        protect(arguments[0], arguments[1], arguments[2]);
        return 0;
    case MUNMAP:
        set_pages(arguments[0], arguments[1], 0);
        return 0;
    case BRK:
        if (arguments[0] > program_break && arguments[0] < STACK - (8 << 20)) {
            clear(program_break, arguments[0] - program_break);
            program_break = arguments[0];
        }
        return (int64_t)program_break;
    case ARCH_PRCTL:
        if (arguments[0] != 0x1002) { /* sets FS */
            return UNKNOWN;
        }
        write_register(0xc0000100, arguments[1]);
        return 0;
    case FUTEX: /* with one thread, only ever a wake-up */
        return 0;
    case EXIT_GROUP:
        finish(arguments[0] & 0xff);
        return 0;
    default:
        return UNKNOWN;
    }
}

static void report(const char *label, uint64_t number) {
    for (; *label; label++) {
        write_output((uint64_t)label, 1);
    }
    for (int shift = 28; shift >= 0; shift -= 4) {
        write_output((uint64_t)&"0123456789abcdef"[number >> shift & 15], 1);
    }
}

/* The frame holds the vector, an error code for some, and then the instruction's address. */
void exception(const uint64_t *frame, uint64_t address) {
    enum { WITH_ERROR_CODE = 0x27d00, AS_IF_SIGNALLED = 128 };
    report("\nCPU exception 0x", frame[0]);
    report(" at 0x", frame[1 + (WITH_ERROR_CODE >> frame[0] & 1)]);
    report("; last page fault on 0x", address);
    finish(AS_IF_SIGNALLED + frame[0]);
}

static void catch_exceptions(void) {
    static uint64_t gates[32][2];
    for (int vector = 0; vector < 32; vector++) {
        uint64_t handler = (uint64_t)on_exception + 8 * vector;
        gates[vector][0] = (handler & 0xffff) | 8 << 16 | 0x8eULL << 40 | handler >> 16 << 48;
    }
    struct __attribute__((packed)) {
        uint16_t limit;
        void *base;
    } table = {sizeof gates - 1, gates};
    __asm__ volatile("lidt %0" : : "m"(table) : "memory");
}

void kernel_main(void) {
    uint64_t *directory = (uint64_t *)0x3000;
    set_pages(0, HEAP, PRESENT | WRITABLE);
    set_pages(HEAP, MEMORY_END - HEAP, 0);
    for (uint64_t table = 0; table < PAGES / 512; table++) {
        directory[table] = (PAGE_TABLES + table * PAGE) | PRESENT | WRITABLE;
    }
    reload_pages();
    catch_exceptions();
    write_register(0xc0000081, 8ULL << 32); /* the segments and the target of a system call */
    write_register(0xc0000082, (uint64_t)on_system_call);

    uint64_t next = transfer(false, KERNEL_SECTORS, (uint64_t)&header, SECTOR);
    next = transfer(false, next, IMAGE, header.image_size);
    transfer(false, next, STACK, header.arguments_size + header.input_size);
    clear(IMAGE + header.image_size, header.image_end - IMAGE - header.image_size);
    program_break = (header.image_end + PAGE) / PAGE * PAGE;
    __asm__ volatile("mov %0, %%rsp; jmp *%1" : : "r"((uint64_t)STACK), "r"(header.entry), "d"(0));
}
