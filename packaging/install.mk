install: all
	install -d "$(DESTDIR)$(PREFIX)/bin"
	install -m 755 $(OUT)/bin/ccshim $(OUT)/bin/ccshim-agent "$(DESTDIR)$(PREFIX)/bin/"
	for name in $(DROP_INS); do ln -sf ccshim "$(DESTDIR)$(PREFIX)/bin/$$name"; done

.PHONY: install
