/* Counts seconds on a second thread, and writes through a null pointer at the fifth.
   With an argument, it only sleeps. */
#include <pthread.h>
#include <unistd.h>

int seconds;
int *volatile nowhere;

static void *count(void *unused) {
    while (seconds < 5) {
        sleep(1);
        seconds++;
    }
    *nowhere = seconds;
    return unused;
}

int main(int arguments, char **words) {
    pthread_t thread;
    if (arguments > 1) return sleep(100);
    pthread_create(&thread, 0, count, words);
    return pthread_join(thread, 0);
}
