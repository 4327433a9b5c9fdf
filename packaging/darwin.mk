# Finds Homebrew's libraries. Like the Makefile, it keeps to what GNU make 3.81 has.
HOMEBREW_PREFIX ?= $(firstword $(shell brew --prefix 2>/dev/null) /opt/homebrew)
brew_folders := $(HOMEBREW_PREFIX) $(wildcard $(HOMEBREW_PREFIX)/opt/openssl@3)

# Loading a shared library would take longer than the rest of a hit, so its archive is preferred.
archive_or = $(firstword $(wildcard $(patsubst %,%/lib/lib$(1:-l%=%).a,$(brew_folders))) $1)

FLAGS += $(patsubst %,-isystem %/include,$(brew_folders))
LIBS := $(patsubst %,-L%/lib,$(brew_folders)) $(foreach name,$(LIBS),$(call archive_or,$(name)))
LIBS += -Wl,-dead_strip
