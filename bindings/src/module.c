/* A Python extension over the CUDA runtime and, with WITH_CUPTI, over CUPTI. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <cuda_runtime.h>
#ifdef WITH_CUPTI
#include <cupti.h>
#endif

static PyObject *runtime(PyObject *self, PyObject *unused) {
    int linked = 0;
    cudaRuntimeGetVersion(&linked);
    return Py_BuildValue("(ii)", linked, CUDART_VERSION);
}

#ifdef WITH_CUPTI
static PyObject *cupti(PyObject *self, PyObject *unused) {
    uint32_t linked = 0;
    cuptiGetVersion(&linked);
    return Py_BuildValue("(II)", linked, CUPTI_API_VERSION);
}
#endif

#ifdef WITH_KERNEL
extern int kernel_version(void);

static PyObject *kernel(PyObject *self, PyObject *unused) {
    return Py_BuildValue("(ii)", kernel_version(), CUDART_VERSION);
}
#endif

static PyMethodDef methods[] = {
    {"runtime", runtime, METH_NOARGS, "The version of the linked runtime, and that of its header."},
#ifdef WITH_CUPTI
    {"cupti", cupti, METH_NOARGS, "The version of the linked CUPTI, and that of its header."},
#endif
#ifdef WITH_KERNEL
    {"kernel", kernel, METH_NOARGS, "The runtime version that nvcc saw, and the one that the C compiler saw."},
#endif
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "cudaversions", NULL, -1, methods};

PyMODINIT_FUNC PyInit_cudaversions(void) { return PyModule_Create(&module); }
