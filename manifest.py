# Freezes the package into a MicroPython of your own build. docs/boards.md says how to include this.
metadata(description="Incremental sparse adaptive PCA", license="MIT")  # noqa: F821
package("isapca", base_path="device", opt=3)  # noqa: F821
