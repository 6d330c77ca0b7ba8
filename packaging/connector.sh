#!/bin/sh
# One of Varve's own connectors as a program that takes no arguments, chosen by this file's name.
self=$(readlink -f "$0")
exec "${self%/*}/../../../bin/varve" connector "${self##*/varve-}"
