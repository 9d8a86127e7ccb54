"""Where the worker puts a script's files."""

APP = "/jobcell/app"
PACKAGES = "/jobcell/packages"
SDK = "/jobcell/engine/sdk"
STDLIB = "/jobcell/engine/stdlib"
