"""Django's admin site in Korean, over one small model. It makes its database in the current folder.

Usage: django_shop.py PORT
"""

import datetime
import sys

import django
from django.conf import settings
from django.core.management import call_command
from django.db import connection, models
from django.urls import path

APPS = ["admin", "auth", "contenttypes", "sessions", "messages", "staticfiles"]
CONTEXT_PROCESSORS = [
    "django.template.context_processors.request",
    "django.contrib.auth.context_processors.auth",
    "django.contrib.messages.context_processors.messages",
]

settings.configure(
    SECRET_KEY="loopback-only",
    ALLOWED_HOSTS=["127.0.0.1"],
    ROOT_URLCONF=__name__,
    STATIC_URL="/static/",
    LANGUAGE_CODE="ko",
    TIME_ZONE="Asia/Seoul",
    DEFAULT_AUTO_FIELD="django.db.models.AutoField",
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "shop.sqlite"}},
    INSTALLED_APPS=[f"django.contrib.{app}" for app in APPS],
    MIDDLEWARE=[
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
        "django.contrib.messages.middleware.MessageMiddleware",
    ],
    TEMPLATES=[
        {
            "BACKEND": "django.template.backends.django.DjangoTemplates",
            "APP_DIRS": True,
            "OPTIONS": {"context_processors": CONTEXT_PROCESSORS},
        }
    ],
)
django.setup()

# These can be imported only once Django is set up.
from django.contrib import admin
from django.contrib.auth.models import Group, User


class Product(models.Model):
    name = models.CharField("이름", max_length=50)
    price = models.IntegerField("가격")
    team = models.ForeignKey(Group, models.CASCADE, verbose_name="담당")
    arrives = models.DateField("입고일")

    class Meta:
        app_label = "auth"
        verbose_name = verbose_name_plural = "상품"

    def __str__(self):
        return self.name


admin.site.register(
    Product, list_display=["name", "price", "team"], search_fields=["name"], autocomplete_fields=["team"]
)
urlpatterns = [path("", admin.site.urls)]

call_command("migrate", verbosity=0)
with connection.schema_editor() as editor:
    editor.create_model(Product)
User.objects.create_superuser("tester", password="loopback-only-1")
fruit = Group.objects.create(name="과일팀")
fish = Group.objects.create(name="수산팀")
for name, price, team in [("사과", 1000, fruit), ("갈치", 8400, fish), ("참외", 3000, fruit)]:
    Product.objects.create(name=name, price=price, team=team, arrives=datetime.date(2026, 5, 1))
call_command("runserver", f"127.0.0.1:{sys.argv[1]}", "--noreload", "--insecure")
