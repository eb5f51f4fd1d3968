/* Runs a build of the kernel under an emulator, for kernels.py.
 *
 * Usage: kernel_host LIBRARY MEMORY_FILE ADDRESS SIZE. It maps the file where the test has mapped
 * it, so that pointers mean the same to both. Each line of input is a function's name and seven
 * integer arguments, and is answered with the function's result.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

int main(int count, char **words) {
    void *library = dlopen(words[1], RTLD_NOW), *address = (void *)atol(words[3]);
    int file = open(words[2], O_RDWR);
    if (!library || mmap(address, atol(words[4]), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) != address)
        return 1;
    char name[64];
    long a[7];
    while (scanf("%63s %ld %ld %ld %ld %ld %ld %ld", name, a, a + 1, a + 2, a + 3, a + 4, a + 5, a + 6) == 8) {
        long (*function)(long, long, long, long, long, long, long) = dlsym(library, name);
        printf("%ld\n", function(a[0], a[1], a[2], a[3], a[4], a[5], a[6]));
        fflush(stdout);
    }
}
