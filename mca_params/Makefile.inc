libinternal_la_SOURCES += \
    mca_params/agreement.cpp \
    mca_params/agreement.hpp \
    mca_params/declaration.cpp \
    mca_params/declaration.hpp \
    mca_params/file_parser.cpp \
    mca_params/file_parser.hpp \
    mca_params/file_writer.cpp \
    mca_params/file_writer.hpp \
    mca_params/registry.cpp \
    mca_params/registry.hpp \
    mca_params/setting.cpp \
    mca_params/setting.hpp \
    mca_params/sources.cpp \
    mca_params/sources.hpp \
    mca_params/text_file.cpp \
    mca_params/text_file.hpp \
    mca_params/values.cpp \
    mca_params/values.hpp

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
