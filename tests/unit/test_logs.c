#include "base/compiler.h"
#include "base/report.h"
#include "logs/cues.h"
#include "logs/scanner.h"
#include "logs/text.h"
#include "suites.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_LINE = 1 << 20 };

/* Each frame is a line of describe_frame. A line such as "new stack" tells how the next frame is
 * parted from the one before it. */
static const struct {
    const char *log, *frames;
} cases[] = {
    /* The kernel */
    {" ? f.part.0+0x35/0xab [xfs]", "stale module=xfs symbol=f.part.0+35 size=ab\n"},
    {"at a$b+0x1/0x2 [m 0AB1], from g+0x3/0x4", "return module=m symbol=a$b+1 size=2 id=0ab1\n"
                                                "return kernel symbol=g+3 size=4\n"},
    {"RIP: 0010:[<ffffffff81000001>]  [<ffffffff81000001>] f+0X1A/0X20",
     "exact kernel symbol=f+1a size=20\n"},
    {"EIP is at f+0x1/0x2", "exact kernel symbol=f+1 size=2\n"},
    {"pc : f+0x4/0x8\nlr : f+0x4/0x8\n f+0x4/0x8 [m] (P)\n g+0x4/0x8 (L)",
     "exact kernel symbol=f+4 size=8\n"
     "link-register kernel symbol=f+4 size=8\n"
     "exact module=m symbol=f+4 size=8\n"
     "return kernel symbol=g+4 size=8\n"},
    {"PC is at f+0x4/0x8\n[<c0100000>] (f) from [<c0100010>] (g+0x4/0x8 [m])",
     "exact kernel symbol=f+4 size=8\n"
     "return module=m symbol=g+4 size=8\n"},
    {"NIP [c000000000001004] f+0x4/0x8\n--- interrupt: 300 at f+0x4/0x8",
     "exact kernel symbol=f+4 size=8\n"
     "exact kernel symbol=f+4 size=8\n"},
    {"Krnl PSW : 0704c00180000000 0000000000101004 (f+0x4/0x8)\n"
     "Last Breaking-Event-Address:\n"
     " [<0000000000101004>] f+0x4/0x8",
     "exact kernel symbol=f+4 size=8\n"
     "new stack\n"
     "exact kernel symbol=f+4 size=8\n"},
    {"kernel BUG at a.c:7!\nKrnl PSW : 0704c00180000000 0000000000101004 (f+0x4/0x8)",
     "after-trap kernel symbol=f+4 size=8\n"},
    {"WARNING: mm/a.c:7 at f+0x4/0x8 [m], CPU#1: sh/9", "warning module=m symbol=f+4 size=8\n"},
    {"WARNING: at mm/a.c:7 f+0x4/0x8()", "return kernel symbol=f+4 size=8\n"},
    {"The buggy address belongs to the variable:\n v+0x4/0x8\n f+0x4/0x8",
     "variable kernel symbol=v+4 size=8\n"
     "return kernel symbol=f+4 size=8\n"},
    {"BUG: KFENCE: invalid read in f+0x4/0x8\nBUG: KFENCE: invalid free in f+0x4/0x8",
     "exact kernel symbol=f+4 size=8\n"
     "return kernel symbol=f+4 size=8\n"},
    {" el1h_64_irq_handler+0x4/0x8\n el1h_64_irq+0x4/0x8\n f+0x4/0x8",
     "return kernel symbol=el1h_64_irq_handler+4 size=8\n"
     "return kernel symbol=el1h_64_irq+4 size=8\n"
     "exact kernel symbol=f+4 size=8\n"},
    {"sh-9 [001] 7.5: probe: (f+0xa/0xe)\nsh-9 [001] 7.5: back: (g+0xa/0xe <- f)",
     "exact kernel symbol=f+a size=e\n"
     "return kernel symbol=g+a size=e\n"},
    {"unchecked MSR access error: RDMSR from 0x3a at rIP: 0xffffffff81000001 (f+0x1/0x2)",
     "exact kernel symbol=f+1 size=2\n"},
    {"CPU: 0 Comm: sh Tainted: G  OE  --------- -t - 4.18.0-1 #1\n f+0x1/0x2",
     "return kernel symbol=f+1 size=2 release=4.18.0-1\n"},
    {"Linux version 6.1.1 (a@b) #1\n"
     "WARNING: CPU: 0 PID: 1 at a.c:7 f+0x4/0x8\n"
     "CPU: 0 Not tainted 6.1.2+deb #1 0123456789abcdef0123456789abcdef01234567",
     "warning kernel symbol=f+4 size=8 release=6.1.2+deb id=012345\n"},
    {"Call Trace:\n"
     " [<ffffffff81000010>] 0xffffffff81000010\n"
     " ? 0xffffffff81000020\n"
     "Kernel Offset: 0x1000000 from 0xffffffff81000000",
     "likely return address=ffffffff81000010\n"
     "stale address=ffffffff81000020\n"
     "kernel offset=1000000\n"},
    {"a[1]: segfault at 0 ip 00007772 sp 00008000 error 4 in l b.so[772,7000+1000] likely",
     "exact file=l b.so file-offset=772 address=7772 mapping=7000+1000\n"},
    {"traps: a[1] trap int3 ip:7772 sp:8000 error:0 in l.so (deleted)[7000+1000]",
     "after-trap file=l.so address=7772 mapping=7000+1000\n"},
    {"a[4]: unhandled exception: DABT, translation fault in a[aaaab0010000+1000]\n"
     "pc : 0000aaaab00102a8",
     "silent exact file=a mapping=aaaab0010000+1000\n"
     "likely exact address=aaaab00102a8\n"},
    {"epc = 004007a0 in a[400000+1000]", "exact file=a address=4007a0 mapping=400000+1000\n"},

    /* backtrace_symbols, and what is made of it */
    {"d/a.log:7:./l.so(+0x116e)[0x7f054b97016e]",
     "return file=./l.so linked=116e address=7f054b97016e\n"},
    {"[10:00]/l.so(f+0x9) [0x7f054b97016e]\n/my dir/l.so(f+0x9) [0x7f054b97016e]",
     "return file=/l.so symbol=f+9 address=7f054b97016e\n"
     "return file=/my dir/l.so symbol=f+9 address=7f054b97016e\n"},
    {"a(f-0x1)[0x401136]\na(f+0) [0x401136]",
     "return file=a symbol=f+ffffffffffffffff address=401136\n"
     "return file=a symbol=f+0 address=401136\n"},
    {"./a[0x401136]\na() [0x401137]\na[0x401138]\n[0x401139]", "return file=./a address=401136\n"
                                                               "return file=a address=401137\n"
                                                               "return file=a address=401138\n"
                                                               "return address=401139\n"},
    {"[Backtrace 0: /bin/a() [0x40111e]]", "return file=/bin/a address=40111e\n"},
    {"/l.so(0x7fce968a0134) [0x7fce968a0134]", "return file=/l.so address=7fce968a0134\n"},
    {"(EE) 1: /bin/X (f+0x4e) [0x58b129]\n(EE) 2: /bin/X (0x400000+0x18b129) [0x58b129]",
     "return file=/bin/X symbol=f+4e address=58b129\n"
     "return file=/bin/X offset=18b129 address=58b129\n"},
    {" 2: (a::f(int, b<c>) const+0x5) [0x55f1d3d14191]",
     "likely return symbol=a::f(int, b<c>) const+5 address=55f1d3d14191\n"},
    {"./a(a::f(int)+0x12) [0x55f1d3d14191]",
     "likely return file=./a symbol=a::f(int)+12 address=55f1d3d14191\n"},
    {"  ./a : f(int)+0x12", "likely return file=./a symbol=f(int)+12\n"},
    {"frame #0: <unknown function> + 0x1124 (0x7f31c2a41124 in /l.so)\n"
     "frame #1: f + 0x9 (0x7f31c2a4113f in /l.so)",
     "likely return file=/l.so linked=1124 address=7f31c2a41124\n"
     "likely return file=/l.so symbol=f+9 address=7f31c2a4113f\n"},
    {"0x4011a6 <main+0x16> at /bin/a", "likely return file=/bin/a symbol=main+16 address=4011a6\n"},

    /* Sanitizers and debuggers */
    {"    #1 0x7ffff7faf293  (/a (1)/libc++.so+0x1293) (BuildId: AB12)\n"
     "    #2 0x7ffff7faf293 in f(int) (/a (1)/libc++.so+0x1293)",
     "stepped-back file=/a (1)/libc++.so linked=1293 address=7ffff7faf293 id=ab12\n"
     "stepped-back file=/a (1)/libc++.so linked=1293 address=7ffff7faf293\n"},
    {"    #1 <null> <null> (l.so+0x12d3)\n"
     "    #2 f a.c:3:1 (l.so+0x12d3)\n"
     "    #3 <null> <null> (l.so+0x12d4)",
     "stepped-back file=l.so linked=12d3\n"
     "gap\n"
     "stepped-back file=l.so linked=12d4\n"},
    {"  Location is global '<null>' at 0x000000000000 (a+0x5114)", "variable file=a linked=5114\n"},
    {"==1==ERROR: AddressSanitizer: SEGV (pc 0x000000401136 bp 0x7ffe00000000)\n"
     "    #0 0x401136 (/a+0x14)\n"
     "freed here:\n"
     "    #0 0x401137 (/a+0x15)\n"
     "SUMMARY: AddressSanitizer: SEGV (/a+0x14) in f\n"
     "    #0 0x401138 (/a+0x16)",
     "stepped-back file=/a linked=14 address=401136\n"
     "new stack\n"
     "stepped-back file=/a linked=15 address=401137\n"
     "new stack\n"
     "stepped-back file=/a linked=14\n"
     "new report\n"
     "stepped-back file=/a linked=16 address=401138\n"},
    {" #4 0x000056174fa70197 (/a+0x1197)", "return file=/a linked=1197 address=56174fa70197\n"},
    {"#0  0x000000000040110c in ?\? ()\n"
     "#1  <signal handler called>\n"
     "#2  0x000000000040111e in f (p=0x401000) from /l.so\n"
     "#3  0x000000000040112e in g () at a.c:3",
     "exact address=40110c\n"
     "gap\n"
     "exact file=/l.so symbol=f address=40111e\n"},
    {"#0  0x000055d0c4a0110c     f\n"
     "    [0123456789abcdef0123]@0x55d0c4a00000+0x110c\n"
     "#1  0x000055d0c4a0111e - 1 g - /bin/a",
     "exact offset=110c symbol=f address=55d0c4a0110c id=012345\n"
     "return file=/bin/a symbol=g address=55d0c4a0111e\n"},
    {"Module l.so.1 with build-id 0123456789ABCDEF0123\n"
     "#0  0x00007f93978bb112 f (l.so.1 + 0x1112)\n"
     "#1  0x000055d2e2b2f14e n/a (a + 0x114e)",
     "exact file=l.so.1 offset=1112 address=7f93978bb112\n"
     "return file=a offset=114e symbol=a+114e address=55d2e2b2f14e\n"},
    {"frame #1: 0x0000555555555131 a`main + 18",
     "return file=a symbol=main address=555555555131\n"},
    {"==41==    at 0x109139: ?\?? (in /my dir/a)\n"
     "==41==    by 0x10914E: main (in /a)\n"
     "==41==    by 0x4881249: (below main) (a.h:58)",
     "exact file=/my dir/a address=109139\n"
     "stepped-back file=/a symbol=main address=10914e\n"},
    {"a 41 7.5: 250000 cpu-clock:\n"
     "        ffffffff81000010 f+0x10 ([kernel.kallsyms])\n"
     "            1139 [unknown] (/a)\n"
     "           2724a g+0x7a (/l.so)",
     "likely exact kernel symbol=f+10 address=ffffffff81000010\n"
     "new stack\n"
     "likely exact file=/a file-offset=1139\n"
     "new stack\n"
     "likely return file=/l.so file-offset=2724a symbol=g+7a\n"},
    {"a 41 7.5: 250000 cpu-clock:\n"
     "    55d0c4a01139 [unknown] (/a)\n"
     "        f7c2724a g+0x7a (/l.so)",
     "likely exact file=/a address=55d0c4a01139\n"
     "new stack\n"
     "likely return file=/l.so symbol=g+7a address=f7c2724a\n"},
    {"a 41 7.5: 250000 cpu-clock:      55d0c4a01139 [unknown] (/a)",
     "likely exact file=/a address=55d0c4a01139\n"},
    {"{{{module:0:a:elf:AB12}}}\n"
     "{{{mmap:0x7000:0x1000:load:0:rx:0x1000}}}\n"
     "{{{bt:0:0x7010:pc}}}\n"
     "{{{bt:1:0x8000}}}\n"
     "{{{data:0x9000}}}",
     "exact file=a linked=1010 address=7010 id=ab12\n"
     "return file=a linked=2000 address=8000 id=ab12\n"
     "variable address=9000\n"},

    /* Numbered and listed frames */
    {"PC: @     0x7fe2c4ab9131 f\n"
     "    @     0x7fe2c4ab0000         64  (unknown)\n"
     "    @ 0x08048123 (/a+0x122)",
     "likely exact address=7fe2c4ab9131\n"
     "return address=7fe2c4ab0000\n"
     "return file=/a offset=123 address=8048123\n"},
    {"   3:     0x55b31acf5c1f - <unknown>\n   4:                0x0 - <unknown>",
     "return address=55b31acf5c1f\n"},
    {" 0# 0x000055D0C4A01139 in ./a", "likely return file=./a address=55d0c4a01139\n"},
    {"#3    Object \"./a\", at 0x55d0c4a01139, in main",
     "likely return file=./a address=55d0c4a01139\n"},
    {" 1: 0xb09980 node::Abort() [node]",
     "likely return file=node symbol=node::Abort() address=b09980\n"},
    {"#01: ?\??[/l.so +0x123456]", "likely return file=/l.so offset=123456\n"},
    {"=>0 0x0000014000151f in a (+0x151f) (0x0061fe08)",
     "likely exact file=a offset=151f address=14000151f\n"},
    {"Call stack:\n00 0019ff2c 77d5fa29 a!main+0x12\n01 0019ff30 77d5fa40 C:\\x\\b.DLL+1a2b",
     "likely return file=a symbol=main+12\n"
     "likely return file=/x/b.DLL offset=1a2b\n"},
    {"Native frames: (J=compiled Java code)\nC  [a+0x1122]  f+0x9\nj  Pump.run()V+0",
     "likely exact file=a offset=1122 symbol=f+9\n"},
    {"--- trap 0xc, rip = 0xffffffff8038000a, rsp = 0xfffffe0011a2b700 ---\n"
     "f() at f+0xa/frame 0xfffffe0011a2b710",
     "likely exact file=f offset=a symbol=f+a\n"},
    {"  #01 pc 00011498  /d/b.apk!libx.so (offset 0x1000) (f()+252) (BuildId: ab)",
     "stepped-back file=libx.so linked=11498 symbol=f()+fc id=ab\n"},
    {"Backtrace: 0x400e6bd9:0x3ffb1f400x400d1a2c:0x3ffb1f60 |<-CORRUPTED",
     "stepped-back address=400e6bd9\n"
     "stepped-back address=400d1a2c\n"},
    {"abort() was called at PC 0x400d1a2c on core 0", "stepped-back address=400d1a2c\n"},
    {"Aborting on shard 0.\n"
     "Backtrace:\n"
     "  0x4e0\n"
     "  /l.so+0x1a (BuildId: ab)\n"
     "  --------\n"
     "  0x4f0\n"
     "the mask is now 0x10\n"
     "  0x20",
     "return address=4e1\n"
     "return file=/l.so linked=1b id=ab\n"
     "new trace\n"
     "return address=4f1\n"},
    {"stalled. Backtrace: 0x4e0 /l.so+0x1a (BuildId: ab)", "return address=4e0 id=ab\n"
                                                           "return file=/l.so linked=1a\n"},
    {"Show more call stack info by run: addr2line -e a.axf -f 08000a60 08000141",
     "likely return address=8000a60\n"
     "likely return address=8000141\n"},
    {"bad state, at: 0x2bb 0x2c2", "possible return address=2bb\n"
                                   "possible return address=2c2\n"},
    {"     2:      320 [     2:      320] @ 0x55f1d3d14181 0x55f1d3d14191",
     "likely return address=55f1d3d14181\n"
     "likely return address=55f1d3d14191\n"},
    {"0x55e1c7a0112f\n0x55e1c7a01141", "possible return address=55e1c7a0112f\n"
                                       "possible return address=55e1c7a01141\n"},
    {"Stack trace:\n0x401136 main+0x16\n0x55e1c7a0112f /a+0x112f\n0x401136 (/a+0x1136)",
     "likely return file=main offset=16 symbol=main+16 address=401136\n"
     "likely return file=/a offset=112f address=55e1c7a0112f\n"
     "likely return file=/a offset=1136 address=401136\n"},
    {"Exception at 0x7FFC41A21006 (a.dll+0x1006), after b.so+0x10",
     "likely exact file=a.dll offset=1006\n"
     "likely either file=b.so offset=10\n"},

    /* Registers and raw stacks */
    {"r12/ip:  0x00000001 r14/lr:  0x0000171f\n"
     "Faulting instruction address (r15/pc): 0x000038c0",
     "likely link-register address=171f\n"
     "likely exact address=38c0\n"},
    {"MEPC    : 0x42000028  RA      : 0x4200005a  SP      : 0x3fc9a1d0",
     "likely exact address=42000028\n"
     "likely link-register address=4200005a\n"},
    {"epc1=0x40201027 epc2=0x00000001 depc=0x00000002", "likely exact address=40201027\n"},
    {"pc : [<c0100000>]    lr : [<c0100010>]\nsp : c0200000  ip : c0100020  fp : c0200010",
     "likely exact address=c0100000\n"
     "likely link-register address=c0100010\n"},
    {"| **stacked_pc** | 0x55e1c7a0112f |", "likely exact address=55e1c7a0112f\n"},
    {"RIP: 0033:0x47b7a0\nRSP: 002b:00007ffd4e1d6c18 EFLAGS: 00000246",
     "likely exact address=47b7a0\n"},
    {"ip = 400958, sp = 7ffd4e1d6c18\nip = 400970, sp = 7ffd4e1d6c28",
     "likely either address=400958\n"
     "likely either address=400970\n"},
    {">>>stack>>>\n3ffffe40:  00000000 3ffee5a0 40201058", "likely stack-word address=3ffee5a0\n"
                                                           "likely stack-word address=40201058\n"},

    /* Maps */
    {"7f8fc6a97000-7f8fc6a98000 r-xp 00001000 08:01 12 /lib/l.so\n#1 0x7f8fc6a97010",
     "return address=7f8fc6a97010\n"
     "map mappings=1 modules=0\n"},
    {"#1 0x7f8fc6a97010\n"
     " 0x7f8fc6a97000 0x7f8fc6a98000 0x1000 0x1000 r-xp /lib/l.so\n"
     "0x00007ff600000000 - 0x00007ff600010000 C:\\x\\a.exe\n"
     "0x00007ffff7dd7aa0 0x00007ffff7df55a0 Yes (*) /lib/ld.so",
     "return address=7f8fc6a97010\n"
     "map mappings=1 modules=2\n"},

    /* No frames */
    {"set table[0x401136]\nmapped /dev/mem [0x100000]\nbuffer @ 0x7f001000 freed", ""},
    {"read as 0x1+0x2/0x3\n 0: 0x10000000 - 0x20000000\nmov 0x10(%rax),%rbx", ""},
    {"Linux version 6.1 is out\nTainted: [W]=WARN\nNot tainted 6./../x #1", ""},
    {"mask: 0x00401136\npci 0000:00:01.0: reg 0x10: [mem 0x00401000-0x00401fff]", ""},
    {"00401130: 00401136 00401140 00401150 00401160\n"
     "00401130  7f 45 4c 46 02 01 01 00  |.ELF....|",
     ""},
    {"Dump of assembler code:\n   0x0000000000401126 <+4>: jmp 0x401136 <a::f()+0x10>", ""},
    {"Setting up libstdc++6 (12.2.0-14+deb12u1) at 2024-01-01T10:00:00+0100", ""},
};

static const char *const roles[] = {
    [FRAME_EXACT] = "exact",           [FRAME_RETURN] = "return",
    [FRAME_STALE] = "stale",           [FRAME_EXACT_ENTRY] = "exact",
    [FRAME_EITHER] = "either",         [FRAME_LINK] = "link-register",
    [FRAME_STACK_WORD] = "stack-word", [FRAME_AFTER_TRAP] = "after-trap",
    [FRAME_WARNING] = "warning",       [FRAME_VARIABLE] = "variable",
};

static void describe_frame(FILE *out, const struct log_frame *frame)
{
    static const char *const certainties[] = {"", "likely ", "possible ", "silent "};
    static const char *const offsets[] = {NULL, "linked", "offset", "file-offset"};
    bool is_stepped_back = frame->role == FRAME_RETURN && frame->producer->steps_back;
    fprintf(out, "%s%s", certainties[frame->certainty],
            is_stepped_back ? "stepped-back" : roles[frame->role]);
    if (frame_is_in_kernel(frame))
        fprintf(out, frame->file ? " module=%s" : " kernel", frame->file);
    else if (frame->file)
        fprintf(out, " file=%s", frame->file);
    if (frame->offset_kind != OFFSET_NONE)
        fprintf(out, " %s=%" PRIx64, offsets[frame->offset_kind], frame->offset);
    if (frame->symbol)
        fprintf(out, frame->has_symbol_offset ? " symbol=%s+%" PRIx64 : " symbol=%s", frame->symbol,
                frame->symbol_offset);
    if (frame->symbol_size)
        fprintf(out, " size=%" PRIx64, frame->symbol_size);
    if (frame->address)
        fprintf(out, " address=%" PRIx64, frame->address);
    if (frame->mapping_size)
        fprintf(out, " mapping=%" PRIx64 "+%" PRIx64, frame->mapping_start, frame->mapping_size);
    if (frame->kernel_release)
        fprintf(out, " release=%s", frame->kernel_release);
    if (frame->build_id)
        fprintf(out, " id=%.6s", frame->build_id);
    fputc('\n', out);
}

static void describe_reports(FILE *out, struct log_scanner *scanner, bool with_open)
{
    static const char *const links[] = {"", "gap\n", "new stack\n", "new trace\n"};
    struct report_batch batch = log_scanner_take(scanner, with_open);
    for (size_t number = 0; number < batch.report_count; number++) {
        const struct report *report = &batch.reports[number];
        if (ftell(out) > 0)
            fputs("new report\n", out);
        for (size_t i = 0; i < report->frame_count; i++) {
            const struct log_frame *frame = &batch.frames[report->first_frame + i];
            ck_assert(i > 0 || frame->link == FRAME_STARTS_TRACE);
            fputs(i > 0 ? links[frame->link] : "", out);
            describe_frame(out, frame);
        }
        if (report->map)
            fprintf(out, "map mappings=%zu modules=%zu\n", report->map->mappings.all.count,
                    report->map->modules.count);
        if (report->kernel_offset)
            fprintf(out, "kernel offset=%" PRIx64 "\n", report->kernel_offset);
    }
    log_scanner_release(scanner);
}

/* Scans the log a line at a time, with `prefix` before each, `filler` after each byte, and the
 * ending. The caller frees the result. */
static char *describe_log(const char *log, const char *prefix, const char *filler,
                          const char *ending)
{
    char *found;
    FILE *out = open_memstream(&found, &(size_t){0});
    struct log_scanner *scanner = log_scanner_create(LONGEST_LINE);
    for (const char *at = log; *at; at += *at == '\n') {
        char text[2048];
        char *end = stpcpy(text, prefix);
        for (; *at && *at != '\n'; end = stpcpy(end, filler))
            *end++ = *at++;
        end = stpcpy(end, ending);
        log_scanner_scan(scanner, text, (size_t)(end - text));
        describe_reports(out, scanner, false);
    }
    describe_reports(out, scanner, true);
    fclose(out);
    log_scanner_free(scanner);
    return found;
}

static void check_log(size_t index, const char *prefix, const char *filler, const char *ending)
{
    char *found = describe_log(cases[index].log, prefix, filler, ending);
    ck_assert_msg(strcmp(found, cases[index].frames) == 0, "\"%s%s\" gave \"%s\"", prefix,
                  cases[index].log, found);
    free(found);
}

static const char *const prefixes[] = {
    "",
    "[   45.167203] ",
    "[   45.167203][  T123] ",
    "Jan  5 10:00:01 pc app[12]: ",
    "01-05 10:00:01.123  1234  1234 F DEBUG   : ",
    "2025-01-05T10:00:01.123456789Z ",
    "10:02:31.118 -> ",
    "web-1  | ",
    "> > ",
    "\t",
};

START_TEST(frames_are_found_however_the_lines_are_dressed)
{
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        check_log(_i, prefixes[i], "", "\n");
        check_log(_i, prefixes[i], "\033[1;31m", " \r\n");
    }
    check_log(_i, "", "", "\r");
    check_log(_i, "`", "", "`\n");
    check_log(_i, "", "", "\n\n");
    if (!strpbrk(cases[_i].log, "\"\\"))
        check_log(_i, "{\"log\":\"", "", "\\n\",\"stream\":\"stderr\"}\n");
}
END_TEST

/* A serial console garbles bytes. A rule that stalled on one would outlast the time limit. */
START_TEST(a_stray_byte_adds_no_endless_work)
{
    static const char strays[] = {'\0', '\a', '\v', '\177', '\377'};
    const char *log = cases[_i].log;
    size_t length = strlen(log), frame_count = 0;
    struct log_scanner *scanner = log_scanner_create(LONGEST_LINE);
    for (size_t i = 0; i < length * sizeof strays; i++) {
        char text[2048];
        stpcpy(stpcpy(text, log), "\n");
        text[i / sizeof strays] = strays[i % sizeof strays];
        log_scanner_scan(scanner, text, length + 1);
        frame_count += log_scanner_take(scanner, false).frame_count;
        log_scanner_release(scanner);
    }
    frame_count += log_scanner_take(scanner, true).frame_count;
    ck_assert(frame_count > 0 || !*cases[_i].frames);
    log_scanner_free(scanner);
}
END_TEST

static const char *const repeats[] = {
    "(",      "[",    "+0x", "+0x1)", "[0x1]",   "a (+0x1)[0x1]", "f+0x1/0x2 ", "/0x1",
    "a ",     "@ ",   " - ", "ip 1",  "#1",      "0x1 ",          "\033[",      " 1: 0x1 - ",
    ")+0x1",  "<>",   "{{{", "}}}",   "pc 0x1 ", "stack ",        "\\n",        "\":",
    "build ", " in ", "a:",  "#012",  "/a ",     "1-2 ",
};

/* Quadratic work on these would outlast the suite's time limit. */
START_TEST(a_long_line_gives_a_bounded_number_of_frames)
{
    static char text[LONGEST_LINE];
    char *end = stpcpy(text, "Backtrace: ");
    while (end < text + sizeof text - 64)
        end = stpcpy(end, repeats[_i / 2]);
    end = stpcpy(end, _i % 2 ? "(+0x1)[0x1]" : " [0x1000] (/a)");
    struct log_scanner *scanner = log_scanner_create(LONGEST_LINE);
    log_scanner_scan(scanner, text, (size_t)(end - text));
    ck_assert_uint_le(log_scanner_take(scanner, true).frame_count, 1024 + 1);
    log_scanner_free(scanner);
}
END_TEST

START_TEST(no_cue_is_lost_when_all_bits_are_taken)
{
    enum { COUNT = 2 * CUE_LIMIT };
    static struct cue_table table = {.unshared_count = 1};
    static char cues[COUNT][CUE_LENGTH + 1];
    cue_set bits[COUNT];
    for (int i = 0; i < COUNT; i++) {
        snprintf(cues[i], sizeof cues[i], "q%03d", i);
        bits[i] = cue_table_add(&table, cues[i]);
    }
    cue_table_finish(&table);
    for (int i = 0; i < COUNT; i++) {
        ck_assert(cues_in_line(&table, text_of(cues[i])) & bits[i]);
        ck_assert(i == 0 || bits[i] != bits[0]);
    }
    ck_assert_uint_eq(cues_in_line(&table, text_of("q 001")), 0);
}
END_TEST

void add_logs_tests(TCase *tests)
{
    tcase_add_test(tests, no_cue_is_lost_when_all_bits_are_taken);
    tcase_add_loop_test(tests, frames_are_found_however_the_lines_are_dressed, 0, COUNT_OF(cases));
    tcase_add_loop_test(tests, a_stray_byte_adds_no_endless_work, 0, COUNT_OF(cases));
    tcase_add_loop_test(tests, a_long_line_gives_a_bounded_number_of_frames, 0,
                        2 * COUNT_OF(repeats));
}
