nodist_libinternal_la_SOURCES += unity/mca_params.cpp

EXTRA_DIST += mca_params/mca-params.conf

# An upgrade keeps the site's own file.
install-site-file:
	$(MKDIR_P) '$(DESTDIR)$(sitedir)/mca-params.d'
	test -e '$(DESTDIR)$(sitedir)/mca-params.conf' || \
	    $(INSTALL_DATA) $(srcdir)/mca_params/mca-params.conf '$(DESTDIR)$(sitedir)'

uninstall-site-file:
	if cmp -s $(srcdir)/mca_params/mca-params.conf '$(DESTDIR)$(sitedir)/mca-params.conf'; then \
	    rm -f '$(DESTDIR)$(sitedir)/mca-params.conf'; \
	fi
