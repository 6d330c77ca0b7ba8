// Preloaded into a process, makes the folder $FULL_DISK_FOLDER act as a full disk for as long as
// the file $FULL_DISK_FLAG exists. That file gains a byte for each call that is refused.
//
// As on ext4, a file can still be made, overwritten, renamed and removed, and can grow to the end
// of its last block. A write that passes that point is cut short, and the next one gets ENOSPC.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { kBlock = 4096, kAtCursor = -1 };

static const char* folder;
static const char* flag;

// A copy, since PostgreSQL writes its process titles over the environment.
static const char* setting(const char* name) {
  const char* value = getenv(name);
  return value ? strdup(value) : NULL;
}

__attribute__((constructor)) static void read_settings(void) {
  folder = setting("FULL_DISK_FOLDER");
  flag = setting("FULL_DISK_FLAG");
}

static bool is_full(void) { return folder && flag && access(flag, F_OK) == 0; }

static bool is_in_folder(int fd) {
  char link[32];
  char path[PATH_MAX];
  snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
  const ssize_t length = readlink(link, path, sizeof path);
  const ssize_t prefix = (ssize_t)strlen(folder);
  return length > prefix && memcmp(path, folder, prefix) == 0 && path[prefix] == '/';
}

// How many of `count` bytes fit at `offset`. The standard streams are logs, and always have room.
static size_t room(int fd, size_t count, off_t offset) {
  struct stat facts;
  if (fd <= STDERR_FILENO || fstat(fd, &facts) != 0 || !S_ISREG(facts.st_mode)) return count;
  if (!is_full() || !is_in_folder(fd)) return count;
  if (offset == kAtCursor) {
    offset = fcntl(fd, F_GETFL) & O_APPEND ? facts.st_size : lseek(fd, 0, SEEK_CUR);
  }
  const off_t end = (facts.st_size + kBlock - 1) / kBlock * kBlock;
  const size_t left = offset < end ? (size_t)(end - offset) : 0;
  return count < left ? count : left;
}

static ssize_t refuse(void) {
  const int fd = open(flag, O_WRONLY | O_APPEND | O_CLOEXEC);
  if (fd >= 0) {
    syscall(SYS_write, fd, "x", 1);
    close(fd);
  }
  errno = ENOSPC;
  return -1;
}

ssize_t write(int fd, const void* bytes, size_t count) {
  const size_t fits = room(fd, count, kAtCursor);
  return count > 0 && fits == 0 ? refuse() : syscall(SYS_write, fd, bytes, fits);
}

ssize_t pwrite(int fd, const void* bytes, size_t count, off_t offset) {
  const size_t fits = room(fd, count, offset);
  return count > 0 && fits == 0 ? refuse() : syscall(SYS_pwrite64, fd, bytes, fits, offset);
}

ssize_t pwrite64(int fd, const void* bytes, size_t count, off64_t offset) {
  return pwrite(fd, bytes, count, offset);
}
