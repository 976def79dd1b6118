class InputError(Exception):
    """A fault that the user can mend: in a file, a config or the machine.

    The message names the file, the record and the cause. The tools print it without a traceback.
    """
