# `make tarball` and `make wheel`. They run on any Linux if STATIC_LIBRARIES names what
# tools/package has prepared. Otherwise the agent needs this system's libraries.
PACKAGES ?= $(OUT)
STAGE := $(OUT)/package
PYTHON ?= python3
MACHINE = $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))

ifdef STATIC_LIBRARIES
$(OUT)/bin/ccshim-agent: $(OUT)/obj/packaging/static_agent.o
$(OUT)/bin/ccshim $(OUT)/bin/ccshim-agent: .EXTRA_PREREQS = $(STATIC_LIBRARIES)/.curl
static_grpc = $(shell PKG_CONFIG_LIBDIR=$(wildcard $(STATIC_LIBRARIES)/usr/lib/*/pkgconfig) \
    pkg-config --static --libs-only-l grpc)
# glibc warns of each function that could load a library. static_agent.c sees that none does.
AGENT_LIBS += -static-pie -Wl,--gc-sections,--wrap=X509_get_default_cert_file -lnghttp2 \
    -Wl,--start-group $(static_grpc) -Wl,--end-group -lstdc++ -lm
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
tarball: staged-package
	tar -czf $(TARBALL) --sort=name --owner=0 --group=0 --numeric-owner -C $(STAGE) ccshim-$(VERSION)
	@echo $(TARBALL)

wheel: staged-package
	PYTHON=$(PYTHON) packaging/build-wheel $(STAGE)/ccshim-$(VERSION) $(VERSION) $(MACHINE) $(PACKAGES)

.PHONY: staged-package tarball wheel
