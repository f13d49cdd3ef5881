# The manual page and the completion scripts, which the command prints from its own option tables.
# A command that was cross-compiled does not run here. HOST_DLPACK then names one that does, such as
# a native build or "qemu-aarch64 build/dlpack"; without one, `make install` leaves these files out.

DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
HOST_DLPACK ?= $(BUILD)/dlpack

MANUAL_PATH = $(DESTDIR)$(MANDIR)/man1/dlpack.1
BASH_PATH = $(DESTDIR)$(DATADIR)/bash-completion/completions/dlpack
ZSH_PATH = $(DESTDIR)$(DATADIR)/zsh/site-functions/_dlpack
FISH_PATH = $(DESTDIR)$(DATADIR)/fish/vendor_completions.d/dlpack.fish

# $(call install_printed,ARGUMENTS,PATH) writes nothing into the build folder, as it may run as root.
install_printed = text=$$($(HOST_DLPACK) $1) && printf '%s\n' "$$text" | \
	install -D -m 644 /dev/stdin "$2"

.PHONY: install-extras uninstall-extras
install: install-extras
uninstall: uninstall-extras

install-extras: $(BUILD)/dlpack
	@if $(HOST_DLPACK) --help >/dev/null 2>&1; then \
		$(call install_printed,manual,$(MANUAL_PATH)) && \
		$(call install_printed,completion bash,$(BASH_PATH)) && \
		$(call install_printed,completion zsh,$(ZSH_PATH)) && \
		$(call install_printed,completion fish,$(FISH_PATH)); \
	else \
		echo "$(HOST_DLPACK) does not run here, so the manual page and the completion scripts are" \
			"left out; set HOST_DLPACK to a dlpack that does." >&2; \
	fi

uninstall-extras:
	rm -f "$(MANUAL_PATH)" "$(BASH_PATH)" "$(ZSH_PATH)" "$(FISH_PATH)"
