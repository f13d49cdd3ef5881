/* Letting Ctrl-C end a wait for a server or a writer. */
#include "binding.h"

static bool handler_raised(void *context)
{
    dlpk_py_wait *wait = context;
    if (wait->exception)
        return true;
    PyEval_RestoreThread(wait->thread_state);
    if (PyErr_CheckSignals() < 0) {
        PyObject *type, *traceback;
        PyErr_Fetch(&type, &wait->exception, &traceback);
        PyErr_NormalizeException(&type, &wait->exception, &traceback);
        Py_XDECREF(type);
        Py_XDECREF(traceback);
    }
    wait->thread_state = PyEval_SaveThread();
    dlpk_set_wait_check(handler_raised, wait); /* a handler's own calls have cleared it */
    return wait->exception != NULL;
}

void dlpk_py_begin_wait(dlpk_py_wait *wait)
{
    *wait = (dlpk_py_wait){.thread_state = PyEval_SaveThread()};
    dlpk_set_wait_check(handler_raised, wait);
}

static int raise_now(void *context)
{
    PyObject *exception = context;
    PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
    Py_DECREF(exception);
    return -1;
}

/* The call may have succeeded in spite of the signal, so the exception waits for the next Python
 * code. After a failure that is the code that would make the library's error. */
void dlpk_py_end_wait(dlpk_py_wait *wait)
{
    dlpk_set_wait_check(NULL, NULL);
    PyEval_RestoreThread(wait->thread_state);
    if (wait->exception && Py_AddPendingCall(raise_now, wait->exception) < 0)
        Py_DECREF(wait->exception);
}
