# `make install`, `make uninstall` and `make deb`. See docs/install.md.
prefix = /usr/local
PREFIX ?= $(prefix)
BASH_COMPLETION_DIR ?= $(PREFIX)/share/bash-completion/completions
ZSH_COMPLETION_DIR ?= $(PREFIX)/share/zsh/site-functions

VERSION := $(shell sed -n 's/.*CCSHIM_VERSION "\(.*\)"/\1/p' cache/util/version.h)
COMPILER_LINKS := cc c++ gcc g++ clang clang++
MANUAL := $(wildcard docs/*.md)
MAN_PAGES := $(OUT)/man/ccshim.1 $(OUT)/man/ccshim.conf.5

# zsh and sh pass on the ~ of PREFIX=~/.local, and in quotes it would name a folder here.
from_home = $(if $(filter ~ ~/%,$(firstword $1)),$(HOME)$(patsubst ~%,%,$1),$1)
staged = "$(call from_home,$(DESTDIR))$(call from_home,$1)"

# Each is one quoted word, so that a name can follow it.
bin_dir = $(call staged,$(PREFIX)/bin)
links_dir = $(call staged,$(PREFIX)/lib/ccshim)
man_dir = $(call staged,$(PREFIX)/share/man)
doc_dir = $(call staged,$(PREFIX)/share/doc/ccshim)
bash_dir = $(call staged,$(BASH_COMPLETION_DIR))
zsh_dir = $(call staged,$(ZSH_COMPLETION_DIR))

all: man
man: $(MAN_PAGES)

$(OUT)/man/ccshim.1: packaging/man/ccshim.1 cache/util/version.h
	@mkdir -p $(@D)
	sed 's/@VERSION@/$(VERSION)/' $< >$@.$$$$ && mv $@.$$$$ $@

$(OUT)/man/ccshim.conf.5: packaging/man/conf.awk docs/settings.md docs/rules.md cache/util/version.h
	@mkdir -p $(@D)
	awk -v version=$(VERSION) -f $< $(filter %.md,$^) >$@.$$$$ && mv $@.$$$$ $@

# `install -d` would reset the mode of a folder that exists, such as a setgid /usr/local/bin.
install: all
	umask 022 && mkdir -p $(bin_dir) $(links_dir) $(man_dir)/man1 $(man_dir)/man5 \
	    $(doc_dir)/docs $(bash_dir) $(zsh_dir)
	install -m 755 $(OUT)/bin/ccshim $(OUT)/bin/ccshim-agent $(bin_dir)/
	for name in $(DROP_INS); do ln -sf ccshim $(bin_dir)/$$name || exit; done
	for name in $(COMPILER_LINKS); do ln -sf ../../bin/ccshim $(links_dir)/$$name || exit; done
	install -m 644 $(OUT)/man/ccshim.1 $(man_dir)/man1/
	install -m 644 $(OUT)/man/ccshim.conf.5 $(man_dir)/man5/
	for name in $(DROP_INS) ccshim-agent; do ln -sf ccshim.1 $(man_dir)/man1/$$name.1 || exit; done
	install -m 644 README.md CHANGELOG.md LICENSE $(doc_dir)/
	install -m 644 $(MANUAL) $(doc_dir)/docs/
	install -m 644 packaging/completion/ccshim.bash $(bash_dir)/ccshim
	install -m 644 packaging/completion/ccshim.zsh $(zsh_dir)/_ccshim

# What the user has added, such as more links or a ccshim.conf, stays.
uninstall:
	for name in ccshim ccshim-agent $(DROP_INS); do \
	    rm -f $(bin_dir)/$$name $(man_dir)/man1/$$name.1 || exit; done
	for name in $(COMPILER_LINKS); do rm -f $(links_dir)/$$name || exit; done
	for name in README.md CHANGELOG.md LICENSE $(MANUAL); do rm -f $(doc_dir)/$$name || exit; done
	rm -f $(man_dir)/man5/ccshim.conf.5 $(bash_dir)/ccshim $(zsh_dir)/_ccshim
	rmdir $(links_dir) $(doc_dir)/docs $(doc_dir) 2>/dev/null || true

deb: all
	rm -rf $(OUT)/deb
	$(MAKE) install DESTDIR=$(OUT)/deb/debian/ccshim PREFIX=/usr \
	    ZSH_COMPLETION_DIR=/usr/share/zsh/vendor-completions
	packaging/build-deb $(OUT)/deb $(VERSION) $(OUT)

clean: clean-packages
clean-packages:
	rm -rf $(OUT)/man $(OUT)/deb $(OUT)/package $(OUT)/ccshim_*.deb $(OUT)/ccshim-*.whl \
	    $(OUT)/ccshim-*.tar.gz $(OUT)/static $(OUT)/libraries

include packaging/portable.mk
.PHONY: man install uninstall deb clean-packages
