"""Shows the library's CPU threads to threadpoolctl."""

from threadpoolctl import LibController

from ._native import VERSION


class OrthonController(LibController):  # type: ignore[misc]
    # A program that limits its BLAS meant to limit the decompositions that it now gets from here.
    user_api = "blas"
    internal_api = "orthon"
    filename_prefixes = ("liborthon.so",)

    def get_num_threads(self) -> int:
        return int(self.dynlib.orthon_threads())

    def set_num_threads(self, num_threads: int) -> None:
        self.dynlib.orthon_set_threads(num_threads)

    def get_version(self) -> str:
        return VERSION
