# `make tarball` and `make wheel`. They run on any Linux if STATIC_LIBRARIES names what
# tools/package has prepared. Otherwise the agent needs this system's libraries.
PACKAGES = $(OUT)
STAGE := $(OUT)/package
PYTHON ?= python3
MACHINE = $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))

ifdef STATIC_LIBRARIES
$(OUT)/bin/ccshim-agent: $(OUT)/obj/packaging/static_agent.o
$(OUT)/bin/ccshim $(OUT)/bin/ccshim-agent: .EXTRA_PREREQS = $(STATIC_LIBRARIES)/.curl
# glibc warns of each function that could load a library. static_agent.c sees that none does.
AGENT_LIBS += -static-pie -Wl,--gc-sections,--wrap=X509_get_default_cert_file
$(if $(GRPC_FAULT)$(CURL_FAULT),$(error A package must have every back end. $(GRPC_FAULT) $(CURL_FAULT)))
endif

staged-package: all
	rm -rf $(STAGE)
	$(MAKE) install DESTDIR=$(STAGE) PREFIX=/ccshim-$(VERSION)
	cd $(STAGE)/*/bin && "$$($(CC) -print-prog-name=strip)" -R .comment ccshim ccshim-agent
ifdef STATIC_LIBRARIES
	cp -r $(STATIC_LIBRARIES)/licences $(STAGE)/*/share/doc/ccshim/
endif
	chmod -R u=rwX,go=rX,g-s $(STAGE)

TARBALL = $(PACKAGES)/ccshim-$(VERSION)-linux-$(MACHINE).tar.gz
# It lists no folder. tar would reset the mode of one that exists, or put it in place of a link.
tarball: staged-package
	(cd $(STAGE) && find ccshim-$(VERSION) ! -type d | LC_ALL=C sort) >$(STAGE)/files
	tar -czf $(TARBALL) --owner=0 --group=0 --numeric-owner -C $(STAGE) -T $(STAGE)/files
	@echo $(TARBALL)

wheel: staged-package
	PYTHON=$(PYTHON) packaging/build-wheel $(STAGE)/ccshim-$(VERSION) $(VERSION) $(MACHINE) $(PACKAGES)

.PHONY: staged-package tarball wheel
