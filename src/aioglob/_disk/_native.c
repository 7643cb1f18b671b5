/* Lists a batch of folders, or stats a batch of names, with the GIL released once.
 *
 * It knows no patterns and no rules. reader.py states the interface and has the same in Python.
 * Every call turns its arguments into C strings, works without the GIL, then builds its result.
 */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#if defined(__linux__) && !defined(AIOGLOB_PLAIN_POSIX)
#include <sys/syscall.h>
#define USE_LINUX_CALLS
#endif
#ifdef O_PATH
#define TO_SEARCH O_PATH
#else
#define TO_SEARCH O_RDONLY
#endif
#ifdef __APPLE__
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec
#endif

enum { FOLDERS, FILES, LINKS, OTHERS, SECTIONS };

typedef struct { char *data; size_t length, room; } Buffer;
typedef struct { long long size; double mtime; } Facts; /* a negative size is an errno */

typedef struct {
    PyObject *encoded_path, *encoded_names;
    const char *path, *names;
    int error;
    struct stat status;
    Buffer out;
} Task;

static int append(Buffer *buffer, const void *data, size_t length) {
    if (buffer->length + length > buffer->room) {
        size_t room = 2 * (buffer->length + length) + 256;
        char *grown = realloc(buffer->data, room);
        if (!grown) return ENOMEM;
        buffer->data = grown;
        buffer->room = room;
    }
    if (length) memcpy(buffer->data + buffer->length, data, length);
    buffer->length += length;
    return 0;
}

/* Copies the next name of a slash-separated list and returns the rest, or NULL if the name is too long. */
static const char *next_name(const char *list, char name[static 1024]) {
    size_t length = strcspn(list, "/");
    if (length >= 1024) return NULL;
    memcpy(name, list, length);
    name[length] = '\0';
    return list + length + (list[length] == '/');
}

/* Opens an absolute path without following a link in any part of it. Returns a descriptor or -errno. */
static int open_confined(const char *path, int mode) {
    int flags = O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
#if defined(USE_LINUX_CALLS) && defined(SYS_openat2)
    struct { uint64_t flags, mode, resolve; } how = {(uint64_t)(mode | flags), 0, 0x04 /* NO_SYMLINKS */};
    int opened = (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
    if (opened >= 0) return opened;
    if (errno != ENOSYS && errno != EPERM && errno != EINTR) return -errno; /* old kernels, seccomp */
#endif
    if (strlen(path) >= 4096) return -ENAMETOOLONG;
    char name[1024];
    int fd = open("/", (*++path ? TO_SEARCH : mode) | flags);
    if (fd < 0) return -errno;
    while (*path && fd >= 0) {
        path = next_name(path, name);
        int inner = path ? openat(fd, name, (*path ? TO_SEARCH : mode) | flags) : -1;
        if (inner < 0) inner = path ? -errno : -ENAMETOOLONG;
        close(fd);
        if (inner < 0) return inner;
        fd = inner;
    }
    return fd;
}

static int add_entry(Buffer *sections, int fd, const char *name, int type) {
    if (name[0] == '.' && (!name[1] || (name[1] == '.' && !name[2]))) return 0;
    if (type == DT_UNKNOWN) {
        struct stat status;
        if (fstatat(fd, name, &status, AT_SYMLINK_NOFOLLOW)) return errno == ENOENT ? 0 : errno;
        type = IFTODT(status.st_mode);
    }
    Buffer *to = &sections[type == DT_DIR ? FOLDERS : type == DT_REG ? FILES : type == DT_LNK ? LINKS : OTHERS];
    int error = append(to, name, strlen(name) + 1);
    if (!error) to->data[to->length - 1] = '/';
    return error;
}

/* Sorts the entries into sections and closes the descriptor. */
static int read_entries(int fd, Buffer *sections) {
    int error = 0;
#ifdef USE_LINUX_CALLS
    _Alignas(8) char block[32768];
    while (!error) {
        long size = syscall(SYS_getdents64, fd, block, sizeof block);
        if (size == 0) break;
        if (size < 0 && errno != EINTR) error = errno;
        for (long at = 0; at < size && !error;) {
            struct { uint64_t inode, offset; uint16_t size; uint8_t type; char name[]; } *entry = (void *)(block + at);
            error = add_entry(sections, fd, entry->name, entry->type);
            at += entry->size;
        }
    }
    close(fd);
#else
    DIR *folder = fdopendir(fd);
    if (!folder) {
        error = errno;
        close(fd);
        return error;
    }
    struct dirent *entry;
    while (!error && (errno = 0, entry = readdir(folder))) error = add_entry(sections, fd, entry->d_name, entry->d_type);
    if (!error) error = errno;
    closedir(folder);
#endif
    return error;
}

static int list_folder(Task *task, Buffer *sections, int sign) {
    int fd = open_confined(task->path, O_RDONLY);
    if (fd < 0) return -fd;
    if (sign && fstat(fd, &task->status)) {
        int error = errno;
        close(fd);
        return error;
    }
    for (int i = 0; i < SECTIONS; i++) sections[i].length = 0;
    int error = read_entries(fd, sections);
    for (int i = 0; i < SECTIONS && !error; i++) {
        error = i ? append(&task->out, "\0/", 2) : append(&task->out, "/", 1);
        if (!error) error = append(&task->out, sections[i].data, sections[i].length);
    }
    return error;
}

static int stat_in_folder(Task *task) {
    int fd = open_confined(task->path, TO_SEARCH), error = 0;
    if (fd < 0) return -fd;
    char name[1024];
    for (const char *rest = task->names; !error && *rest;) {
        struct stat status;
        Facts facts = {0, 0};
        if (!(rest = next_name(rest, name))) {
            error = ENAMETOOLONG;
            break;
        }
        if (fstatat(fd, name, &status, AT_SYMLINK_NOFOLLOW)) facts.size = -errno;
        else facts = (Facts){status.st_size, (double)status.st_mtim.tv_sec + 1e-9 * (double)status.st_mtim.tv_nsec};
        error = append(&task->out, &facts, sizeof facts);
    }
    close(fd);
    return error;
}

static void free_tasks(Task *tasks, Py_ssize_t count) {
    for (Py_ssize_t i = 0; i < count; i++) {
        Py_XDECREF(tasks[i].encoded_path);
        Py_XDECREF(tasks[i].encoded_names);
        free(tasks[i].out.data);
    }
    free(tasks);
}

static const char *encode(PyObject *list, Py_ssize_t i, PyObject **owner) {
    PyObject *item = PyList_GetItem(list, i);
    return item && PyUnicode_FSConverter(item, owner) ? PyBytes_AsString(*owner) : NULL;
}

static Task *new_tasks(PyObject *paths, PyObject *names, Py_ssize_t count) {
    Task *tasks = calloc((size_t)count + 1, sizeof *tasks);
    if (!tasks) return (Task *)PyErr_NoMemory();
    for (Py_ssize_t i = 0; i < count; i++) {
        Task *task = &tasks[i];
        task->path = encode(paths, i, &task->encoded_path);
        if (task->path && task->path[0] != '/') PyErr_SetString(PyExc_ValueError, "paths must be absolute");
        if (PyErr_Occurred() || (names && !(task->names = encode(names, i, &task->encoded_names)))) {
            free_tasks(tasks, count);
            return NULL;
        }
    }
    return tasks;
}

/* One item per task: its errno, or what `build` makes of it. Frees the tasks. */
static PyObject *results(Task *tasks, Py_ssize_t count, PyObject *(*build)(Task *)) {
    PyObject *list = PyList_New(count);
    for (Py_ssize_t i = 0; list && i < count; i++) {
        PyObject *item = tasks[i].error ? PyLong_FromLong(tasks[i].error) : build(&tasks[i]);
        if (!item || PyList_SetItem(list, i, item)) Py_CLEAR(list);
    }
    free_tasks(tasks, count);
    return list;
}

static PyObject *build_signature(Task *task) {
    struct stat *s = &task->status;
    return Py_BuildValue("KKLLL", (unsigned long long)s->st_dev, (unsigned long long)s->st_ino, (long long)s->st_size,
                         (long long)(s->st_mtim.tv_sec * 1000000000ULL + s->st_mtim.tv_nsec),
                         (long long)(s->st_ctim.tv_sec * 1000000000ULL + s->st_ctim.tv_nsec));
}

static PyObject *build_listing(Task *task) {
    return PyUnicode_DecodeFSDefaultAndSize(task->out.data, (Py_ssize_t)task->out.length);
}

static PyObject *build_signed_listing(Task *task) {
    PyObject *listing = build_listing(task);
    return listing ? Py_BuildValue("NN", listing, build_signature(task)) : NULL;
}

static PyObject *build_facts(Task *task) {
    Facts *facts = (Facts *)task->out.data;
    Py_ssize_t count = (Py_ssize_t)(task->out.length / sizeof *facts);
    PyObject *sizes = PyList_New(count), *mtimes = PyList_New(count);
    int ok = sizes && mtimes;
    for (Py_ssize_t i = 0; ok && i < count; i++) {
        PyObject *item;
        ok = (item = PyLong_FromLongLong(facts[i].size)) && !PyList_SetItem(sizes, i, item) &&
             (item = PyFloat_FromDouble(facts[i].mtime)) && !PyList_SetItem(mtimes, i, item);
    }
    PyObject *pair = ok ? PyTuple_Pack(2, sizes, mtimes) : NULL;
    Py_XDECREF(sizes);
    Py_XDECREF(mtimes);
    return pair;
}

static PyObject *list_batch(PyObject *paths, int sign) {
    Py_ssize_t count = PyList_Size(paths);
    Task *tasks = count < 0 ? NULL : new_tasks(paths, NULL, count);
    if (!tasks) return NULL;
    Py_BEGIN_ALLOW_THREADS
    Buffer sections[SECTIONS] = {{0}};
    for (Py_ssize_t i = 0; i < count; i++) tasks[i].error = list_folder(&tasks[i], sections, sign);
    for (int i = 0; i < SECTIONS; i++) free(sections[i].data);
    Py_END_ALLOW_THREADS
    return results(tasks, count, sign ? build_signed_listing : build_listing);
}

static PyObject *list_folders(PyObject *Py_UNUSED(module), PyObject *paths) { return list_batch(paths, 0); }

static PyObject *list_and_sign(PyObject *Py_UNUSED(module), PyObject *paths) { return list_batch(paths, 1); }

static PyObject *sign_folders(PyObject *Py_UNUSED(module), PyObject *paths) {
    Py_ssize_t count = PyList_Size(paths);
    Task *tasks = count < 0 ? NULL : new_tasks(paths, NULL, count);
    if (!tasks) return NULL;
    Py_BEGIN_ALLOW_THREADS
    for (Py_ssize_t i = 0; i < count; i++) tasks[i].error = stat(tasks[i].path, &tasks[i].status) ? errno : 0;
    Py_END_ALLOW_THREADS
    return results(tasks, count, build_signature);
}

static PyObject *stat_names(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *paths, *names;
    if (!PyArg_ParseTuple(args, "O!O!", &PyList_Type, &paths, &PyList_Type, &names)) return NULL;
    Py_ssize_t count = PyList_Size(paths);
    Task *tasks = new_tasks(paths, names, count);
    if (!tasks) return NULL;
    Py_BEGIN_ALLOW_THREADS
    for (Py_ssize_t i = 0; i < count; i++) tasks[i].error = stat_in_folder(&tasks[i]);
    Py_END_ALLOW_THREADS
    return results(tasks, count, build_facts);
}

static PyMethodDef methods[] = {
    {"list_folders", list_folders, METH_O, NULL},
    {"list_and_sign", list_and_sign, METH_O, NULL},
    {"sign_folders", sign_folders, METH_O, NULL},
    {"stat_names", stat_names, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_native", .m_methods = methods};

PyMODINIT_FUNC PyInit__native(void) { return PyModuleDef_Init(&definition); }
