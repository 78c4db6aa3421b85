/* Four symbols of MSVC's C runtime that NVIDIA's objects use. The stack checks do nothing, so what is linked
 * with this is for tests only. */
unsigned long long __security_cookie = 0x2b992ddfa232;
int _fltused = 0x9875;

__asm__(".text\n.globl __security_check_cookie\n__security_check_cookie: ret"); /* it must keep every register */

int __GSHandlerCheck(void) { return 1; }
