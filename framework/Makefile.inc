nodist_libinternal_la_SOURCES += \
    unity/framework.cpp \
    unity/framework/team.cpp
unit_framework = framework/*.cpp $(patsubst %,framework/%/*.cpp,barrier coll pacer rcache scheduler transport validation)
