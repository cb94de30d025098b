"""Builds examples/c/run_model.c against a model's library and header, and runs it."""

import numpy as np

from harness import ROOT, command, execute


class CProgram:
    def __init__(self, model_path, folder, *options, compiler="gcc", emulator=()):
        self.folder, self.emulator = folder, emulator
        self.library = folder / "libmodel.so"
        command("compile", model_path, "-o", self.library, *options)
        flags = "-std=c11", "-Wall", "-Wextra", "-pedantic", "-Werror", f"-I{folder}"
        linking = f"-L{folder}", "-lmodel", f"-Wl,-rpath,{folder}"
        execute(compiler, *flags, ROOT / "examples/c/run_model.c", *linking, "-o", folder / "run")

    def start(self, *inputs, status=0):
        arguments = [*self.emulator, self.folder / "run", self.folder / "output.bin"]
        for position, array in enumerate(inputs):
            array.tofile(path := self.folder / f"input{position}.bin")
            arguments += ["x".join(map(str, array.shape)), path]
        return execute(*arguments, status=status)

    def __call__(self, *inputs):
        shape = self.start(*inputs).stdout.rpartition(":")[2].split()
        return np.fromfile(self.folder / "output.bin", np.float32).reshape(list(map(int, shape)))
